import { ContrailError } from '../../shared/errors.ts';
import { MIB } from '../../shared/limits.ts';
import { checkName } from '../../shared/names.ts';
import type { Client } from '../client.ts';
import { runMember } from '../group/member.ts';
import { CONSUME_OPTIONS, DEFAULT_BATCH_SIZE, type MemberContext, memberSettings } from '../group/member-context.ts';
import type { Subject } from '../group/subject.ts';
import type { HandlerContext } from '../group/types.ts';
import { HOST } from '../host.ts';
import { notify } from '../notify.ts';
import { checkCount, checkFunction, checkOptions, positionText } from '../options.ts';
import { MemoryBudget } from '../prefetch/budget.ts';
import type { ConsumeKinesisBatchOptions, ConsumeKinesisOptions, StreamNews, StreamRecord } from './consume-types.ts';
import { askingToGiveUp, type RecordsHandler } from './give-up.ts';
import { ShardFeeds } from './shard-feeds.ts';
import { listShards, toListing } from './shards.ts';
import { toNews, warnOfStreamTrouble } from './stream-events.ts';

const OPTIONS = [
  ...['kinesis', 'streamName', 'group', 'from', 'onGiveUp', 'maxAttempts', 'limits', 'budgetBytes', 'maxRecords'],
  ...['backoff', 'rebalanceDelay', 'heartbeatInterval', 'sessionTimeout'],
  ...CONSUME_OPTIONS.filter((name) => name !== 'protocol'),
];

const ROUTES: Subject['routes'] = {
  join: 'joinStream',
  heartbeat: 'heartbeatStream',
  claim: 'claimShard',
  commit: 'commitShards',
  leave: 'leaveStream',
};

/**
 * Handles a Kinesis stream's records as one member of a group, in order for each partition key. Resolves once `signal`
 * has aborted or the client has closed, and the running handlers have drained.
 */
export async function consumeKinesis(
  mq: Client,
  options: ConsumeKinesisOptions,
  handler: (record: StreamRecord, context: HandlerContext) => unknown,
): Promise<void> {
  checkFunction('handler', handler);
  await consume(mq, checkOptions(options, OPTIONS), 1, ([record], context) => handler(record as StreamRecord, context));
}

/** Each key's records are in order in the batch. If the handler throws, they are retried one at a time. */
export async function consumeKinesisBatch(
  mq: Client,
  options: ConsumeKinesisBatchOptions,
  handler: (records: StreamRecord[], context: HandlerContext) => unknown,
): Promise<void> {
  checkFunction('handler', handler);
  await consume(mq, checkOptions(options, [...OPTIONS, 'batchSize']), options.batchSize ?? DEFAULT_BATCH_SIZE, handler);
}

function consume(
  mq: Client,
  options: ConsumeKinesisOptions,
  batchSize: number,
  handler: RecordsHandler,
): Promise<void> {
  const { kinesis, streamName, group, from = 'earliest', limits, maxRecords, onEvent = warnOfStreamTrouble } = options;
  if (typeof kinesis?.send !== 'function')
    throw new ContrailError('INVALID_ARGUMENT', 'kinesis must be a KinesisClient');
  const host = mq[HOST];
  const { api } = host;
  const params = { stream: checkName(streamName, 'stream'), group: checkName(group, 'group') };
  const link = { kinesis, streamName, runtime: api.runtime, timeoutMs: api.timeoutMs };
  const budget = new MemoryBudget(checkCount('budgetBytes', options.budgetBytes ?? 128 * MIB, 1));
  const emit = (news: StreamNews): void => notify(() => onEvent({ ...news, streamName, group }));
  /** The present session's, which reports nothing before it has opened them. */
  let feeds: ShardFeeds;

  const prepare: Subject['prepare'] = async (stop) => {
    const shards = toListing(await api.retry(({ signal }) => listShards(link, signal), stop));
    const { backoff, rebalanceDelay, heartbeatInterval, sessionTimeout } = options;
    const body = { from: positionText(from), shards, backoff, rebalanceDelay, heartbeatInterval, sessionTimeout };
    await api.call('putStreamGroup', { params, body }, stop);
    return {
      openSupplier(session, hooks) {
        feeds = new ShardFeeds({ api, link, budget, limits, maxRecords, emit }, session, hooks);
        return feeds;
      },
    };
  };
  const context: MemberContext = {
    api,
    subject: { name: streamName, params, routes: ROUTES, prepare },
    settings: memberSettings(options, batchSize),
    control: { paused: false },
    resumes: new Map(),
    handle: askingToGiveUp(handler, options),
    report: (event) => emit(toNews(event, (queue) => feeds.nameOf(queue))),
    stalled: (error) => emit({ type: 'stalled', error }),
  };
  return runMember(host, context, options.signal);
}
