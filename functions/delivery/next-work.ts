import { LIMITS } from '../../shared/limits.ts';
import { settleAll } from '../../shared/settle.ts';
import { currentLedger } from '../groups/ledgers.ts';
import { type Group, queuesOf } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';

/** From the ledgers alone, so that a wake-up with nothing to do takes no claim. */
export async function nextWorkAt(store: GroupStore, group: Group | undefined): Promise<number> {
  if (!group?.settings.target || (group.paused && !group.component)) return Infinity;
  const [heads, find] = await settleAll([store.brokers.reachableHeads(group), store.ledgers.load(group)]);
  // What a task has emitted goes out even while it is paused.
  if (queuesOf(group).some((queue) => find({ queue })?.task?.unsent.length)) return 0;
  if (group.paused) return Infinity;
  const times = queuesOf(group)
    .filter((queue) => heads.has(queue))
    .map((queue) => {
      const { log, redriven, order } = currentLedger(group, queue, find({ queue }));
      const pending = [...log.pending, ...redriven.pending];
      const hasNew =
        (log.next < (heads.get(queue) ?? 0) && log.pending.length < LIMITS.pending.log) ||
        (redriven.next < (group.redriven[queue] ?? 0) && redriven.pending.length < LIMITS.pending.redriven) ||
        group.orders.some(({ number, id }) => number > order && pending.some((entry) => entry.id === id));
      return hasNew ? 0 : Math.min(...pending.map(({ dueAt = 0 }) => dueAt));
    });
  return Math.min(...times);
}
