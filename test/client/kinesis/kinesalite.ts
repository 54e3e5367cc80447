import { once } from 'node:events';
import {
  CreateStreamCommand,
  DescribeStreamSummaryCommand,
  KinesisClient,
  MergeShardsCommand,
  PutRecordCommand,
  SplitShardCommand,
} from '@aws-sdk/client-kinesis';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import kinesalite from 'kinesalite';
import { expect, onTestFinished } from 'vitest';

export const shardId = (index) => `shardId-${String(index).padStart(12, '0')}`;
export const text = (data) => Buffer.from(data).toString();
export const awsError = (name) => Object.assign(new Error('as planned'), { name });

/** A stream in a kinesalite of its own, for one test. `before` sees each call first, and can fail it by throwing. */
export async function startStream({ shards = 1, before = () => {} } = {}) {
  const server = kinesalite({ createStreamMs: 0, updateStreamMs: 0 });
  // kinesalite throws when a client hangs up in the middle of a request.
  server.on('request', (request) => request.removeAllListeners('error').on('error', () => {}));
  // Otherwise a call can set out on a connection that the server is closing.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kinesis = new KinesisClient({
    endpoint: `http://127.0.0.1:${server.address().port}`,
    requestHandler: new NodeHttpHandler(),
    maxAttempts: 1,
  });
  const calls = [];
  kinesis.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const call = { operation: commandName.replace('Command', ''), ...args.input };
        calls.push(call);
        await before(call);
        return next(args);
      },
    { step: 'initialize' },
  );
  onTestFinished(() => {
    kinesis.destroy();
    // kinesalite's own close shuts its store under requests that are still running.
    Object.getPrototypeOf(server).close.call(server);
  });

  const StreamName = 'events';
  const status = async () =>
    (await kinesis.send(new DescribeStreamSummaryCommand({ StreamName }))).StreamDescriptionSummary.StreamStatus;
  const change = async (Command, input) => {
    await kinesis.send(new Command({ StreamName, ...input }));
    await expect.poll(status).toBe('ACTIVE');
  };
  await change(CreateStreamCommand, { ShardCount: shards });
  return {
    kinesis,
    streamName: StreamName,
    callsOf: (operation) => calls.filter((call) => call.operation === operation),
    put: (PartitionKey, body) =>
      kinesis.send(new PutRecordCommand({ StreamName, PartitionKey, Data: Buffer.from(body) })),
    split: (index) => change(SplitShardCommand, { ShardToSplit: shardId(index), NewStartingHashKey: `${2n ** 127n}` }),
    merge: (low, high) =>
      change(MergeShardsCommand, { ShardToMerge: shardId(low), AdjacentShardToMerge: shardId(high) }),
  };
}
