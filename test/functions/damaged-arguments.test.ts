import { expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.ts';
import { newGroup } from '../support/groups.ts';
import { damagedText, fc } from '../support/properties.ts';

const local = useDeployment();

/** A topic with two of all that can be listed, and an id, a receipt and a cursor of each kind. */
async function populate() {
  const { topic, path: group, publish, receive, post } = await newGroup(local, { queues: 2 });
  const get = async (path) => (await local.http('GET', path)).body;
  const [{ id: message }] = await publish('a1', 'a2', 'b1', 'c1');
  const [receipt, ...receipts] = (await receive()).map(({ receipt }) => receipt);
  await post('nack', { receipts, giveUp: true });
  const messages = [{ body: 'x' }];
  const prepare = () => local.http('POST', `${topic.path}/transactions`, { messages, producerGroup: 'p' });
  const [{ body: transaction }] = [await prepare(), await prepare()];
  const [delayed] = await topic.publishBatch([0, 1].map(() => ({ body: 'x', delay: '1h' })));
  return {
    paths: { topic: topic.path, group },
    samples: {
      message,
      receipt,
      delayed: delayed.id,
      transaction: transaction.id,
      name: topic.name,
      offset: '1',
      offsets: '0:1,1:0',
      ago: '-10d',
      time: '2026-01-31T12:00:00Z',
      duration: '10d',
      lease: '10m',
      delayCursor: (await get(`${topic.path}/delayed?max=1`)).cursor,
      transactionCursor: (await get(`${topic.path}/transactions?max=1`)).cursor,
      letterCursor: (await get(`${group}/dead-letters?max=1`)).cursor,
    },
  };
}

// The first is the sample that takes the place of each $.
test.each([
  ['message', 'GET {topic}/messages/$'],
  ['message', 'GET {group}/messages/$'],
  ['delayed', 'DELETE {topic}/delayed/$'],
  ['transaction', 'GET {topic}/transactions/$'],
  ['transaction', 'POST {topic}/transactions/$/rollback'],
  ['receipt', 'POST {group}/ack {"receipts":[$]}'],
  ['name', 'GET /v1/topics?cursor=$'],
  ['name', 'GET {topic}/groups?cursor=$'],
  ['offset', 'GET {topic}/messages?key=a&cursor=$'],
  ['delayCursor', 'GET {topic}/delayed?cursor=$'],
  ['transactionCursor', 'GET {topic}/transactions?cursor=$'],
  ['letterCursor', 'GET {group}/dead-letters?cursor=$'],
  ['offset', 'GET {topic}/queues/0/messages?offset=$'],
  ['offsets', 'POST {group}/seek {"to":$,"preview":true}'],
  ['ago', 'GET {topic}/messages?key=a&from=$&to=$'],
  ['time', 'POST {group}/seek {"to":$,"preview":true}'],
  ['time', 'POST {topic}/messages {"messages":[{"body":"x","deliverAt":$}]}'],
  ['duration', 'POST {topic}/messages {"messages":[{"body":"x","delay":$}]}'],
  ['lease', 'POST {group}/receive {"lease":$}'],
])('a damaged %s in %s is answered or refused, and is never a fault of the broker', async (sample, request) => {
  const { paths, samples } = await populate();
  const [method, path, body] = request.replace(/\{(topic|group)\}/, (_, name) => paths[name]).split(' ');
  const send = (text) =>
    local.http(
      method,
      path.replaceAll('$', encodeURIComponent(text.toWellFormed())),
      body?.replace('$', () => JSON.stringify(text)),
    );
  expect(await send(samples[sample])).toMatchObject({ status: 200 });
  await fc.assert(
    fc.asyncProperty(damagedText(fc.constant(samples[sample])), async (text) => {
      const { status, body } = await send(text);
      expect(status, body.detail).toBeLessThan(500);
    }),
    { numRuns: 30 },
  );
});
