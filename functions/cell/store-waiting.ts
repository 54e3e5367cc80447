import pLimit from 'p-limit';
import { dueTime } from '../../shared/schedule.ts';
import { settleAll } from '../../shared/settle.ts';
import { MINUTE_MS } from '../../shared/time.ts';
import type { QueueBatch } from '../../shared/wire/envelopes.ts';
import type { Identified } from '../log/append.ts';
import { idempotencyConflict } from '../platform/refusals.ts';
import { sortable } from '../platform/sortable.ts';
import { type Delay, dueTimer, listingOf, type Timer, type Waiting } from '../waiting/rows.ts';
import type { Broker } from './broker.ts';
import type { Topic } from './catalog.ts';
import { storeParcel } from './uploads.ts';

/** A timer that is due sooner than this may not be seen by a tick in time. */
const WRITER_WAKES_MS = 3 * MINUTE_MS;
const STORED_AT_ONCE = 50;

/** Stores a row with its messages, unless an earlier try has. Gives the row that counts. */
export async function storeWaiting<Row extends Waiting>(
  broker: Broker,
  row: Row,
  parts: readonly QueueBatch[],
): Promise<Row> {
  const parcel = await storeParcel(broker, row, parts);
  const stored = await broker.waiting.create({ ...row, parcel });
  if (stored.requestHash !== row.requestHash) throw idempotencyConflict();
  return stored;
}

type DuePart = Identified & { dueAt: number };

/** The parts that are delayed. A time that is too far off is refused here, before anything is stored. */
export function withDueTimes(parts: readonly Identified[], fromMs: number): DuePart[] {
  return parts.flatMap((part) => (part.schedule ? [{ ...part, dueAt: dueTime(part.schedule, fromMs) }] : []));
}

export function storeDelays(broker: Broker, topic: Topic, requestHash: string, parts: DuePart[]): Promise<Delay[]> {
  const limit = pLimit(STORED_AT_ONCE);
  return settleAll(parts.map((part) => limit(() => storeDelay(broker, topic, requestHash, part))));
}

function storeDelay(
  broker: Broker,
  topic: Topic,
  requestHash: string,
  { batchId: id, queue, batch, dueAt }: DuePart,
): Promise<Delay> {
  const row: Delay = {
    kind: 'delay',
    state: 'waiting',
    id,
    topic: topic.name,
    topicId: topic.id,
    requestHash,
    createdAt: broker.log.runtime.now(),
    count: batch.count,
    queue,
    dueAt,
    ...dueTimer(id, dueAt),
    listing: listingOf(topic.id, 'delay'),
    place: `${sortable(dueAt)}#${id}`,
  };
  return storeWaiting(broker, row, [{ queue, batch }]);
}

/** Never throws: a wake-up that is lost costs a minute, until the next tick. */
export async function wakeIfSoon({ wake, log }: Broker, rows: readonly Waiting[]): Promise<void> {
  const soon = rows.flatMap(({ id, wakeAt = Infinity }): Timer[] =>
    wakeAt <= log.runtime.now() + WRITER_WAKES_MS ? [{ id, wakeAt }] : [],
  );
  if (soon.length > 0) await wake(soon).catch((error) => log.logger.warn('A wake-up was not sent', { error }));
}
