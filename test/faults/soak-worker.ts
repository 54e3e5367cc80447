import { keepOwnTime } from './own-time.ts';
import { hunt, PLANTS } from './plants.ts';
import { runSeed } from './run.ts';

keepOwnTime();
process.on('message', async ({ plant, seed, messages }) => {
  process.send(plant ? { evidence: await hunt(PLANTS[plant]) } : { report: await runSeed(seed, { messages }) });
});
