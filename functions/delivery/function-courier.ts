import type { Target } from '../../shared/api/group-models.ts';
import { Tally } from '../../shared/ledger/tally.ts';
import { parseDuration } from '../../shared/time.ts';
import type { LedgerRecord } from '../groups/ledgers.ts';
import type { Group } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';
import type { CallUser, Invocation } from '../platform/callee.ts';
import { type Result, readAnswer } from './answer.ts';
import { Batcher } from './batcher.ts';
import type { Courier } from './courier.ts';
import { QueueWork } from './queue-work.ts';

export interface FunctionCourierOptions {
  store: GroupStore;
  callUser: CallUser;
  group: Group;
  target: Target;
}

/** Brings a group's messages to a user's function. */
export function functionCourier(
  { store, callUser, group, target }: FunctionCourierOptions,
  records: (LedgerRecord | undefined)[],
): Courier {
  const memory = new Tally();
  const queues = records.map((record, queue) => new QueueWork(store, group, queue, record, memory));
  const batcher = new Batcher(queues, store.runtime);
  const timeoutMs = parseDuration(target.timeout, 'timeout');
  return {
    queues,
    async next() {
      const batch = await batcher.next(target.batchSize);
      if (batch.length === 0) return undefined;
      const messages = batch.map(({ json }) => json).join();
      const event = `{"topic":${JSON.stringify(group.topic)},"group":${JSON.stringify(group.name)},"messages":[${messages}]}`;
      return {
        invoke: () => callUser(target.function, event, timeoutMs),
        settle(invocation, rules, nowMs) {
          const results = resultsOf(
            invocation,
            batch.map(({ id }) => id),
            timeoutMs,
          );
          for (const [index, taken] of batch.entries()) {
            const result = results[index] as Result;
            if (result === 'done') taken.track.finish(taken.lane);
            else if (result === 'unstarted') taken.track.release(taken.lane);
            else taken.work.ledger.fail(taken, result, rules, nowMs);
          }
        },
      };
    },
  };
}

function resultsOf(invocation: Invocation, ids: string[], timeoutMs: number): Result[] {
  if (invocation.outcome === 'returned') return readAnswer(invocation.value, ids);
  if (invocation.outcome !== 'failed') return ids.map(() => 'unstarted');
  const delayMs = invocation.mayBeRunning && timeoutMs;
  // A dead letter would free its key while the call may still be running.
  const inBatch = ids.length > 1 || invocation.mayBeRunning;
  return ids.map(() => ({ error: invocation.error, delayMs, inBatch }));
}
