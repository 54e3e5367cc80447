import type { Group } from './records.ts';
import type { GroupStore } from './store.ts';
import { type Subscription, subscriptionId } from './subscriptions.ts';

export function subscriptionOf({ topic, topicId, name }: Group): Subscription {
  return { kind: 'group', topic, topicId, subscriber: name };
}

/** Tells delivery that a group with a target may have work. If this is lost, the sweep finds it within a minute. */
export async function nudge(store: GroupStore, group: Group): Promise<void> {
  if (!group.settings.target) return;
  const timer = { id: subscriptionId(subscriptionOf(group)), wakeAt: store.runtime.now() };
  await store.wakeDelivery([timer]).catch((error) => store.logger.warn('A wake-up was not sent', { error }));
}
