import { strictEqual } from 'node:assert';
import { contrail, kinesis, nats, redis } from './contenders.ts';
import { figure, printMachine, printTable, target } from './report.ts';
import { runScript, startContrail, startKinesalite, startNats, startRedis } from './servers.ts';
import { checker, IN_FLIGHT, inFlight, messagesOf, percentile, seconds } from './workload.ts';

const MESSAGES = 200_000;
const CONCURRENT_PUBLISHES = 20_000;
const LONE_PUBLISHES = 300;
const ROUNDS = 3;
const END_TO_END = '**Both, end to end, messages/s**';
const CONTENDERS = [
  [startContrail, contrail],
  [startNats, nats],
  [startRedis, redis],
  [startKinesalite, kinesis],
];

async function measure({ open, share = 1 }, round) {
  const count = MESSAGES * share;
  const bulk = await open(`bulk${round}`);
  const [messages, check, recheck] = [messagesOf(count), checker(count), checker(count)];
  const publish = await seconds(() => bulk.publishAll(messages));
  const read = await seconds(() => bulk.readAll(check.see));
  check.finish();
  const consume = await seconds(async () =>
    strictEqual(await bulk.consumeAll(recheck.see), 0, 'Unacknowledged messages'),
  );
  recheck.finish();

  const single = await open(`single${round}`);
  const singles = messagesOf(CONCURRENT_PUBLISHES * share);
  const concurrent = await seconds(() => inFlight(singles, IN_FLIGHT, single.publish));
  const lone = [];
  for (const message of messagesOf(LONE_PUBLISHES)) lone.push(1000 * (await seconds(() => single.publish(message))));
  return {
    'Publish, messages/s': count / publish,
    'Consume with acknowledgements, messages/s': count / consume,
    [END_TO_END]: count / (publish + consume),
    'Read with no group, messages/s': count / read,
    '1,000 concurrent `publish` calls, messages/s': singles.length / concurrent,
    'A lone publish, p50 in ms': percentile(lone, 0.5),
    'A lone publish, p99 in ms': percentile(lone, 0.99),
  };
}

/** The contenders take turns, so that a busy spell of the machine falls on all. */
async function compare(contenders) {
  const rounds = contenders.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, contender] of contenders.entries()) rounds[index].push(await measure(contender, round));
  }
  const medians = (row) =>
    rounds.map((results) =>
      percentile(
        results.map((result) => result[row]),
        0.5,
      ),
    );
  printTable(
    ['', ...contenders.map(({ name }) => name)],
    Object.keys(rounds[0][0]).map((row) => [row, ...medians(row).map(figure)]),
  );
  const [own, ofNats, ofRedis] = medians(END_TO_END);
  target(own >= 1.5 * ofNats, `at least 1.5 times NATS end to end: ${figure(own / ofNats)}`);
  console.log(`Beside Redis: ${figure(own / ofRedis)} times`);
}

async function scale(endpoint) {
  const runs = [];
  for (const count of [MESSAGES, 10 * MESSAGES])
    runs.push({ count, ...(await runScript('scale.ts', endpoint, count)) });
  printTable(
    ['Messages', 'End to end, messages/s', "The client's peak resident memory, MiB"],
    runs.map(({ count, rate, peakMiB }) => [count, rate, peakMiB].map(figure)),
  );
  const [rate, memory] = ['rate', 'peakMiB'].map((name) => runs[1][name] / runs[0][name]);
  target(rate >= 0.8, `ten times the messages at no less than 0.8 times the rate: ${figure(rate)}`);
  target(memory <= 1.25, `ten times the messages in no more than 1.25 times the memory: ${figure(memory)}`);
}

const closers = [];
try {
  const [addresses, contenders] = [[], []];
  for (const [start, connect] of CONTENDERS) {
    const { address, stop } = await start();
    closers.unshift(stop);
    addresses.push(address);
    contenders.push(await connect(address));
    closers.unshift(contenders.at(-1).close);
  }
  printMachine();
  await compare(contenders);
  await scale(addresses[0]);
} finally {
  for (const close of closers) await close();
}
