import type { Query, Reply } from '../../shared/api/contracts.ts';
import type { TransactionDetail, TransactionInfo } from '../../shared/api/models.ts';
import { ContrailError } from '../../shared/errors.ts';
import { fitting } from '../../shared/fitting.ts';
import { escapedBytes } from '../../shared/json-form.ts';
import { DEFAULTS, LIMITS, REPLY_ROOM } from '../../shared/limits.ts';
import { messageId } from '../../shared/message.ts';
import { dueTime } from '../../shared/schedule.ts';
import { SECOND_MS, toIsoTime } from '../../shared/time.ts';
import { type Broker, checkNotDraining } from '../cell/broker.ts';
import type { Topic } from '../cell/catalog.ts';
import { contentsOf } from '../cell/contents.ts';
import { release, transactionParts } from '../cell/release.ts';
import { storeWaiting } from '../cell/store-waiting.ts';
import { batchIdOf } from '../log/append.ts';
import type { Call } from '../platform/serve.ts';
import { checkPlace, listingOf, MAX_CHECKS, type Transaction } from '../waiting/rows.ts';
import { inspect } from './inspect.ts';
import { fromJson, idempotencyKeyOf, unkeyedQueueOf } from './intake.ts';

export const FIRST_CHECK_MS = 6 * SECOND_MS;
/** How long the caller of a verdict gets to carry it out before a tick does. */
const FINISH_MS = 10 * SECOND_MS;

/** A topic's transactions are all kept by one of its brokers, so one place has the verdict and one listing has them all. */
export async function loadAtHome(broker: Broker, name: string): Promise<Topic> {
  const topic = await broker.catalog.load(name);
  const home = topic.placement.includes(DEFAULTS.broker) ? DEFAULTS.broker : topic.placement[0];
  if (home === broker.name) return topic;
  throw new ContrailError('WRONG_BROKER', `The transactions of topic ${name} are on broker ${home}`);
}

export async function prepare(broker: Broker, { params, headers, json }: Call<'prepare'>): Promise<Reply<'prepare'>> {
  const { messages, producerGroup } = json();
  const key = idempotencyKeyOf(headers);
  const createdAt = broker.log.runtime.now();
  const splitFor = fromJson(messages, headers, createdAt);
  const topic = await loadAtHome(broker, params.topic);
  const { parts, order, receipts } = await splitFor(topic, await unkeyedQueueOf(broker, topic, headers));
  if (parts.length > LIMITS.transactionBatches) {
    const limit = LIMITS.transactionBatches;
    throw new ContrailError(
      'TOO_LARGE',
      `A transaction may have ${limit} pairs of queue and due time; this has ${parts.length}`,
    );
  }
  const id = batchIdOf(topic.id, ['transaction', key], 0);
  await checkNotDraining(broker, () => broker.waiting.get(id));
  const fresh: Transaction = {
    kind: 'transaction',
    state: 'prepared',
    id,
    topic: topic.name,
    topicId: topic.id,
    requestHash: `${await inspect(parts, topic.placement.length)}.${producerGroup}`,
    createdAt,
    count: messages.length,
    producerGroup,
    order,
    checks: 0,
    checkAt: createdAt + FIRST_CHECK_MS,
    timers: `undecided#${id[0]}`,
    wakeAt: createdAt,
    listing: listingOf(topic.id, 'transaction'),
  };
  const row = await storeWaiting(broker, { ...fresh, place: checkPlace(fresh) }, parts);
  const firsts = transactionParts(row, parts).map(({ batchId, queue, schedule }) => ({
    id: messageId(batchId, 0),
    queue,
    deliverAt: schedule && toIsoTime(dueTime(schedule, row.createdAt)),
  }));
  return { id, state: describe(row).state, receipts: receipts(firsts) };
}

/** The first verdict is final. Repeating it is harmless, and finishes what the first call may have left undone. */
export async function decide(
  broker: Broker,
  topic: Topic,
  id: string,
  verdict: 'committed' | 'rolled-back',
): Promise<TransactionInfo> {
  const seen = await findTransaction(broker, topic, id);
  const row =
    seen.state === 'prepared' ? await broker.waiting.decide(seen, verdict, broker.log.runtime.now() + FINISH_MS) : seen;
  if (row.state !== verdict)
    throw new ContrailError('TRANSACTION_SETTLED', `Transaction ${id} is already ${row.state}`);
  await release(broker, row);
  return describe(row);
}

export async function findTransaction(broker: Broker, topic: Topic, id: string): Promise<Transaction> {
  const row = await broker.waiting.find(topic.id, 'transaction', id);
  if (!row) throw new ContrailError('NOT_FOUND', `Topic ${topic.name} has no transaction ${id}`);
  return row;
}

export async function listTransactions(
  broker: Broker,
  topic: Topic,
  { cursor, max }: Query<'listTransactions'>,
): Promise<Reply<'listTransactions'>> {
  if (cursor !== undefined && !/^[\w.#-]+$/.test(cursor))
    throw new ContrailError('INVALID_ARGUMENT', 'That cursor is not from this listing');
  const listed = await broker.waiting.list(listingOf(topic.id, 'transaction'), `${cursor ?? ''}!`, '~', max);
  const rows = (await broker.waiting.getMany(listed.map(({ id }) => id))) as Transaction[];
  return {
    transactions: rows.filter(({ state }) => state === 'prepared').map(describe),
    cursor: listed.length === max ? listed.at(-1)?.place : undefined,
  };
}

/** With as many of its messages as fit a reply. */
export async function detail(broker: Broker, row: Transaction): Promise<TransactionDetail> {
  const messages = row.state === 'prepared' ? await contentsOf(broker, row) : [];
  return { ...describe(row), messages: fitting(messages, escapedBytes, REPLY_ROOM) };
}

function describe({ id, producerGroup, state, createdAt, count, checks }: Transaction): TransactionInfo {
  const parked = state === 'prepared' && checks >= MAX_CHECKS;
  return { id, producerGroup, state: parked ? 'parked' : state, createdAt: toIsoTime(createdAt), count, checks };
}
