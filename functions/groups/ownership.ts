import type { LedgerState } from '../../shared/api/group-models.ts';
import { currentLedger, type LedgerName } from './ledgers.ts';
import { type Group, queuesOf } from './records.ts';
import type { GroupStore } from './store.ts';

export interface Hold extends LedgerName {
  epoch: number;
}

/** The ledger that a member may write for a queue, if any. In a broadcast group each member has one of its own. */
export function holdOf({ assignment, settings, placement }: Group, member: string, queue: number): Hold | undefined {
  if (settings.broadcast) {
    const seat = assignment.seats.find((each) => each.member?.id === member);
    return seat && queue < placement.length ? { queue, seat: seat.id, epoch: seat.epoch } : undefined;
  }
  const holder = assignment.tasks[queue]?.holder;
  return holder?.member === member ? { queue, epoch: holder.epoch } : undefined;
}

export interface LedgerInUse {
  queue: number;
  owner: string | undefined;
  ledger: LedgerState;
  editedAt?: number | undefined;
}

/** One for each queue. In a broadcast group, those of its present members, so that departed ones leave no lag. */
export async function ledgersInUse(store: GroupStore, group: Group): Promise<LedgerInUse[]> {
  const find = await store.ledgers.load(group);
  const { seats, tasks } = group.assignment;
  return queuesOf(group).flatMap((queue): LedgerInUse[] => {
    if (!group.settings.broadcast) {
      return [
        {
          queue,
          owner: group.settings.target ? 'delivery' : tasks[queue]?.holder?.member,
          ledger: currentLedger(group, queue, find({ queue })),
          editedAt: find({ queue })?.editedAt,
        },
      ];
    }
    return seats.flatMap(({ id, member }) => {
      const record = find({ queue, seat: id });
      return record && member ? [{ queue, owner: member.id, ledger: currentLedger(group, queue, record) }] : [];
    });
  });
}
