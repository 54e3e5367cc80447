import { createHash } from 'node:crypto';

/** Choices that depend only on a seed. */
export class Chance {
  readonly #seed: string;
  #drawn = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** Choices of their own for one actor, so that they do not depend on how actors interleave. */
  for(name: string): Chance {
    return new Chance(`${this.#seed}/${name}`);
  }

  /** In [0, 1). */
  next(): number {
    return (
      createHash('md5')
        .update(`${this.#seed}/${this.#drawn++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  oneIn(count: number): boolean {
    return this.next() * count < 1;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }
}
