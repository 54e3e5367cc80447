import { setTimeout } from 'node:timers/promises';
import { createClient } from 'contrail-mq';
import { figure, printMachine, printTable } from './report.ts';
import { startContrail } from './servers.ts';
import { messagesOf, percentile, seconds } from './workload.ts';

const MESSAGES = 200_000;
const ROUNDS = 3;
const POLL_MS = 250;

const ways = {
  async member(group) {
    await group.create();
    const stop = new AbortController();
    let count = 0;
    await group.consume(() => ++count === MESSAGES && stop.abort(), { signal: stop.signal });
  },
  async function(group) {
    await group.create({ target: { function: 'sink' } });
    for (let polls = 0; (await group.describe()).lag > 0; polls++) {
      if (polls * POLL_MS > 300_000) throw new Error('The backlog did not drain');
      await setTimeout(POLL_MS);
    }
  },
};

const server = await startContrail('--function', 'sink=test/bench/sink.mjs');
const mq = createClient({ endpoint: server.address });
try {
  const topic = mq.topic('backlog', { codec: 'bytes' });
  await topic.create();
  await topic.publishBatch(messagesOf(MESSAGES).map(({ body }) => ({ body })));
  const rates = { member: [], function: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [way, drain] of Object.entries(ways)) {
      const group = topic.group(`${way}${round}`);
      rates[way].push(MESSAGES / (await seconds(() => drain(group))));
      const { matched, deadLetters } = await group.describe();
      if (matched !== MESSAGES || deadLetters > 0) throw new Error(`A ${way} handled ${matched} messages`);
    }
  }
  const [member, viaFunction] = Object.values(rates).map((all) => percentile(all, 0.5));
  printMachine();
  printTable(
    ['Consumer', 'Messages/s'],
    [
      ['A member', figure(member)],
      ['A function, in the threads of `contrail dev`', figure(viaFunction)],
    ],
  );
} finally {
  await mq.close();
  await server.stop();
}
