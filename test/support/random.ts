import { Chance } from '../../cli/verify/chance.ts';

/** Numbers in [0, 1) that depend only on the seed. */
export function seeded(seed) {
  const chance = new Chance(String(seed));
  return () => chance.next();
}
