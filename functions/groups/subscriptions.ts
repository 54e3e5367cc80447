import type { Callee } from '../../shared/api/group-models.ts';
import { type Database, Table } from '../platform/database.ts';
import type { ProgressKey } from './keys.ts';

const part = 'subscriptions';

/** A group that a function consumes, a producer group whose transactions a function checks, or a topology. */
export interface Subscription {
  kind: 'group' | 'checker' | 'topology';
  /** These two are empty for a topology. */
  topic: string;
  topicId: string;
  /** The group's or the producer group's name, or the topology's id. */
  subscriber: string;
  /** A group has its own in its settings. */
  checker?: Callee;
}

export type SubscriptionName = Pick<Subscription, 'kind' | 'topicId' | 'subscriber'>;

/** Also what a wake-up carries. */
export function subscriptionId({ topicId, kind, subscriber }: SubscriptionName): string {
  return `${topicId}/${kind}/${subscriber}`;
}

/** They are few and share one partition, so delivery finds a topic's, or all, with one query. */
export class Subscriptions {
  readonly #table: Table<Subscription & ProgressKey>;

  constructor(database: Database) {
    this.#table = new Table(database, 'progress');
  }

  get(id: string): Promise<Subscription | undefined> {
    return this.#table.get({ part, name: id });
  }

  list(topicId?: string): Promise<Subscription[]> {
    const where = `#part = :part${topicId === undefined ? '' : ' AND begins_with(#name, :prefix)'}`;
    return this.#table.query(where, { part, prefix: `${topicId}/` });
  }

  async put(subscription: Subscription): Promise<void> {
    await this.#table.put({ ...subscription, part, name: subscriptionId(subscription) });
  }

  /** False if a wake-up is on its way that comes no later. Otherwise each would send another, and they would pile up. */
  async bookWakeup(id: string, at: number, now: number): Promise<boolean> {
    const booked = await this.#table.update({ part, name: id }, 'SET wakeAt = :at', {
      when: 'attribute_exists(topic) AND (attribute_not_exists(wakeAt) OR wakeAt <= :now OR wakeAt > :at)',
      values: { at, now },
    });
    return booked !== undefined;
  }

  delete(name: SubscriptionName): Promise<void> {
    return this.#table.delete({ part, name: subscriptionId(name) });
  }
}
