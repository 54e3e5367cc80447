import { hunt, PLANTS } from './plants.ts';
import { runSeed } from './run.ts';

process.on('message', async ({ plant, seed, messages }) => {
  process.send(plant ? { evidence: await hunt(PLANTS[plant]) } : { report: await runSeed(seed, { messages }) });
});
