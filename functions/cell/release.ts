import { hasCode } from '../../shared/errors.ts';
import { sleepUntil } from '../../shared/runtime.ts';
import { settleAll } from '../../shared/settle.ts';
import { inflateBatch, packBatch } from '../../shared/wire/batch.ts';
import { encodePublishRequest, type QueueBatch } from '../../shared/wire/envelopes.ts';
import { decodeRecords, encodeRecord } from '../../shared/wire/record.ts';
import { type Identified, identify } from '../log/append.ts';
import { pageLifetimeMs } from '../log/lifetimes.ts';
import { dataLost } from '../log/seek.ts';
import { byHost } from '../registry/placement.ts';
import type { Delay, Transaction, Waiting } from '../waiting/rows.ts';
import { appendToTopic, type Broker } from './broker.ts';
import type { Topic } from './catalog.ts';
import { storeDelays, wakeIfSoon, withDueTimes } from './store-waiting.ts';

/** More would keep the request that stored them past its time limit. */
const FIRED_AT_ONCE = 32;

/** Does what a row's state and the time call for. Anyone may call it, at any time and as often as they like. */
export async function release(broker: Broker, row: Waiting): Promise<void> {
  if (row.parcel === undefined || row.state === 'prepared') return;
  if (row.state === 'waiting') {
    const ripe = row.dueAt <= broker.log.runtime.now() || row.cancelled?.size === row.count;
    const firing = ripe ? await broker.waiting.beginFiring(row) : undefined;
    return firing && release(broker, firing);
  }
  const retentionMs = row.spent || row.state === 'rolled-back' ? undefined : await deliver(broker, row);
  if (typeof row.parcel === 'string') {
    // Marked first, so that whoever then misses the object knows that nothing is lost.
    await broker.waiting.markSpent(row);
    await broker.parcels.delete(row.parcel);
  }
  const since = Math.max(broker.log.runtime.now(), row.kind === 'delay' ? row.dueAt : 0);
  await broker.waiting.retire(row, since + pageLifetimeMs(retentionMs ?? (await retentionOf(broker, row))));
}

/** Fires the first of those that are due, in the order of their times, and asks to be woken for the rest. */
export async function releaseOrWake(broker: Broker, delays: readonly Delay[]): Promise<void> {
  const now = broker.log.runtime.now();
  const inOrder = delays.toSorted((a, b) => a.dueAt - b.dueAt);
  const due = inOrder.slice(0, FIRED_AT_ONCE).filter(({ dueAt }) => dueAt <= now);
  await wakeIfSoon(broker, inOrder.slice(due.length));
  const queues = new Set(due.map(({ queue }) => queue));
  await settleAll(
    [...queues].map(async (queue) => {
      for (const delay of due) if (delay.queue === queue) await release(broker, delay);
    }),
  );
}

/** The ids come from the row alone, so they are known at the prepare and the same on every try of the commit. */
export function transactionParts(row: Transaction, parts: readonly QueueBatch[]): Identified[] {
  return identify(row.topicId, ['transaction', row.id, row.createdAt], parts);
}

/** Gives the retention under which the messages were stored. */
async function deliver(broker: Broker, row: Waiting): Promise<number | undefined> {
  const parts = await broker.parcels.load(row.parcel);
  if (!parts) {
    if ((await broker.waiting.get(row.id))?.spent) return undefined;
    throw dataLost(`the messages of ${row.kind} ${row.id}`);
  }
  return ifTopicExists(broker, row, async (topic) => {
    if (row.kind === 'transaction') return commitParts(broker, topic, row, parts).then(() => topic.retentionMs);
    const remaining = await uncancelled(row, parts);
    if (remaining.length === 0) return topic.retentionMs;
    // Whoever began the firing may have a faster clock, and this one's becomes the messages' `storedAt`.
    await sleepUntil(broker.log.runtime, row.dueAt);
    const frames = await appendToTopic(broker, topic, row.requestHash, remaining);
    return Math.max(topic.retentionMs, ...frames.map(({ expiresAt, stamp }) => expiresAt - stamp));
  });
}

/** Those that remain keep their ids. */
async function uncancelled({ id: batchId, cancelled }: Delay, [part]: QueueBatch[]): Promise<Identified[]> {
  if (!part || cancelled?.size === part.batch.count) return [];
  if (!cancelled) return [{ ...part, batchId }];
  const contents = decodeRecords(await inflateBatch(part.batch), part.batch.count);
  const records = contents.flatMap((content, index) => (cancelled.has(index) ? [] : [encodeRecord(content, index)]));
  return [{ queue: part.queue, batchId, batch: await packBatch(records) }];
}

async function commitParts(broker: Broker, topic: Topic, row: Transaction, parts: QueueBatch[]): Promise<void> {
  const commit = { topicId: topic.id, requestHash: row.requestHash, preparedAt: row.createdAt };
  const deliveries = byHost(topic, transactionParts(row, parts)).map(async ([host, hosted]) => {
    if (host === broker.name) return takeCommitted(broker, topic, commit, hosted);
    const body = {
      ...commit,
      batchIds: hosted.map(({ batchId }) => batchId),
      parts: encodePublishRequest(hosted).toString('base64'),
    };
    await broker.peers.call(host, 'deliverParts', { params: { topic: topic.name }, body });
  });
  await settleAll(deliveries);
}

/** A message that is also delayed appears at the later of the commit and its due time, which counts from the prepare. */
export async function takeCommitted(
  broker: Broker,
  topic: Topic,
  { requestHash, preparedAt }: { requestHash: string; preparedAt: number },
  parts: Identified[],
): Promise<void> {
  const immediate = parts.filter(({ schedule }) => !schedule);
  if (immediate.length > 0) await appendToTopic(broker, topic, requestHash, immediate);
  await releaseOrWake(broker, await storeDelays(broker, topic, requestHash, withDueTimes(parts, preparedAt)));
}

async function retentionOf(broker: Broker, row: Waiting): Promise<number> {
  return (await ifTopicExists(broker, row, async ({ retentionMs }) => retentionMs)) ?? 0;
}

/** Undefined if the row's topic has been deleted, and its messages with it. */
export async function ifTopicExists<T>(
  broker: Broker,
  row: Waiting,
  work: (topic: Topic) => Promise<T>,
): Promise<T | undefined> {
  try {
    return await broker.catalog.withTopic(row.topic, row.topicId, work);
  } catch (error) {
    if (hasCode(error, 'TOPIC_NOT_FOUND', 'TOPIC_REPLACED')) return undefined;
    throw error;
  }
}
