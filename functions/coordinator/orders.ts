import type { Body } from '../../shared/api/contracts.ts';
import type { Order, PendingMessage } from '../../shared/api/group-models.ts';
import { ContrailError } from '../../shared/errors.ts';
import { editLedger } from '../groups/edit.ts';
import { nudge } from '../groups/nudge.ts';
import { ledgersInUse } from '../groups/ownership.ts';
import type { Group } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';
import { findPending } from './describe.ts';
import { advanceGroup } from './evictions.ts';

/** Members get them with every heartbeat, so only a script could outrun this many. */
const KEPT_ORDERS = 100;

/**
 * Only its owner may write a ledger, so an operator's wish is an order in the group, which the owner carries out when
 * it next hears from the coordinator. A ledger with no owner is changed at once.
 */
export async function giveOrder(
  store: GroupStore,
  first: Group,
  action: Order['action'],
  selection: Body<'skipMessage'>,
): Promise<PendingMessage> {
  if (selection.id === undefined && selection.key === undefined) {
    throw new ContrailError('INVALID_ARGUMENT', 'Name the message by its id or its key');
  }
  const current = await advanceGroup(store, first);
  const target = findPending(await ledgersInUse(store, current), selection, store.runtime.now());
  const id = target?.id;
  if (!target || id === undefined) {
    throw new ContrailError('NOT_FOUND', `No such message is running or waiting for a retry in group ${first.name}`);
  }
  const group = await store.groups.change(current, (seen) => {
    const order = { number: (seen.orders.at(-1)?.number ?? 0) + 1, id, action };
    return { ...seen, orders: [...seen.orders, order].slice(-KEPT_ORDERS) };
  });
  if (!group.settings.broadcast) await editLedger(store, group, target.queue, () => {});
  await nudge(store, group);
  return target;
}
