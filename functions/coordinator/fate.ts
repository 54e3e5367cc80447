import type { MessageFate } from '../../shared/api/group-models.ts';
import { compileFilter } from '../../shared/selectors/index.ts';
import { settleAll } from '../../shared/settle.ts';
import { isUnfinished, lowestUnfinished } from '../groups/lag.ts';
import { ledgersInUse } from '../groups/ownership.ts';
import { type Group, termsOf } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';
import { findPending } from './describe.ts';

/** What a group has done with a message, worked out from its ledger, since nothing is stored for each message. */
export async function fateOf(store: GroupStore, group: Group, id: string): Promise<MessageFate> {
  const [message, all] = await settleAll([
    store.brokers.callDefault('getMessage', { params: { topic: group.topic, id } }),
    ledgersInUse(store, group),
  ]);
  const { queue, offset, key } = message;
  if (offset === undefined) return { state: 'delayed' };
  const ledgers = all.filter((each) => each.queue === queue);

  const pending = findPending(ledgers, { id }, store.runtime.now());
  if (pending)
    return { state: pending.state, attempts: pending.attempts, error: pending.error, retryAt: pending.retryAt };
  const letter = await store.letters.get(group, { id, queue, offset });
  if (letter) return { state: 'dead', attempts: letter.attempts, error: letter.error };
  const redrivenFrom = Math.min(
    group.redriven[queue] ?? 0,
    ...ledgers.map(({ ledger }) => lowestUnfinished(ledger.redriven)),
  );
  if (await store.redrives.holds(group, queue, redrivenFrom, id)) return { state: 'waiting' };

  const verdict = compileFilter(termsOf(group).filter)(message);
  if (verdict !== 'matched') return { state: verdict };
  if (ledgers.length === 0 || offset < (group.start[queue] ?? 0)) return { state: 'before-start' };
  const unfinished = ledgers.some(({ ledger }) => isUnfinished(ledger.log, offset, key));
  return { state: unfinished ? 'waiting' : 'finished' };
}
