import type { Body } from '../../shared/api/contracts.ts';
import type { SeekResult } from '../../shared/api/group-models.ts';
import { settleAll } from '../../shared/settle.ts';
import { lowestUnfinished } from '../groups/lag.ts';
import { nudge } from '../groups/nudge.ts';
import { ledgersInUse } from '../groups/ownership.ts';
import { formatOffsets, resolvePosition } from '../groups/positions.ts';
import type { Group } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';

export async function seekGroup(
  store: GroupStore,
  group: Group,
  { to, preview }: Body<'seekGroup'>,
): Promise<SeekResult> {
  const [targets, ledgers] = await settleAll([resolvePosition(store, group, to), ledgersInUse(store, group)]);
  const queues = targets.map(({ queue, offset, next }) => {
    const lows = ledgers.filter((each) => each.queue === queue).map(({ ledger }) => lowestUnfinished(ledger.log));
    return { queue, from: Math.min(next, ...lows), to: offset, next };
  });
  const start = queues.map((each) => each.to);
  if (!preview)
    await nudge(
      store,
      await store.groups.change(group, (seen) => ({ ...seen, generation: seen.generation + 1, start })),
    );
  return { position: formatOffsets(start), undo: formatOffsets(queues.map(({ from }) => from)), queues };
}
