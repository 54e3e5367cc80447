import { ContrailError } from '../../shared/errors.ts';
import { Ledger } from '../../shared/ledger/ledger.ts';
import { contend } from '../platform/contend.ts';
import { membersOf } from './assignor.ts';
import { bury } from './bury.ts';
import { currentLedger, type LedgerRecord, ledgerKey } from './ledgers.ts';
import { type Group, termsOf } from './records.ts';
import type { GroupStore } from './store.ts';

/**
 * Changes a ledger that neither a member nor delivery owns, by compare-and-swap, so `change` may run more than once. Then it stores the
 * dead letters that the ledger names. Gives undefined if it is owned.
 */
export async function editLedger<T>(
  store: GroupStore,
  group: Group,
  queue: number,
  change: (ledger: Ledger) => T | Promise<T>,
): Promise<T | undefined> {
  const edited = await swapLedger(store, group, queue, change);
  if (!edited) return undefined;
  try {
    await clearDead(store, group, queue, edited.ledger);
  } catch (error) {
    // The change is saved, and its caller must hear of it.
    store.logger.warn('Dead letters were not stored; the next call will try again', { error });
  }
  return edited.result;
}

async function clearDead(store: GroupStore, group: Group, queue: number, saved: Ledger): Promise<void> {
  for (let ledger: Ledger | undefined = saved; ledger; ) {
    const graves = await bury(store, group, [{ queue, ledger: ledger.snapshot() }]);
    if (graves.length === 0) return;
    ledger = (await swapLedger(store, group, queue, (current) => current.buried(graves)))?.ledger;
  }
}

async function swapLedger<T>(
  store: GroupStore,
  group: Group,
  queue: number,
  change: (ledger: Ledger) => T | Promise<T>,
): Promise<{ result: T; ledger: Ledger } | undefined> {
  const edited = await contend(store.runtime, async () => {
    const seen = await store.ledgers.get(group, { queue });
    if (group.settings.target || (seen && isOwned(group, seen))) return 'owned';
    if (seen && seen.generation > group.generation) {
      throw new ContrailError('UNAVAILABLE', 'A seek moved the group during this call; try again');
    }
    const ledger = new Ledger(currentLedger(group, queue, seen));
    const before = ledger.changes;
    ledger.advance(termsOf(group), store.runtime.now());
    const result = await change(ledger);
    // With no owner on record, a late commit of the last one fails.
    const tenure = { epoch: seen?.epoch ?? 0, generation: group.generation, sequence: 0 };
    const next = {
      ...ledgerKey(group, { queue }),
      ...tenure,
      ledger: ledger.snapshot(),
      editedAt: store.runtime.now(),
    };
    return ledger.changes === before || (await store.ledgers.swap(seen, next)) ? { result, ledger } : undefined;
  });
  return edited === 'owned' ? undefined : edited;
}

/** An epoch that `group` has not reached belongs to a member that joined after it was read. */
function isOwned({ assignment }: Group, { owner, released, epoch }: LedgerRecord): boolean {
  if (owner === undefined || released) return false;
  return epoch > assignment.epoch || membersOf(assignment).some(({ id }) => id === owner);
}
