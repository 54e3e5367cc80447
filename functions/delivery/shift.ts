import { isDeepStrictEqual } from 'node:util';
import type { Target } from '../../shared/api/group-models.ts';
import { settleAll } from '../../shared/settle.ts';
import { SECOND_MS } from '../../shared/time.ts';
import type { Claim } from '../groups/claim.ts';
import { type Group, termsOf } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';
import type { Call, Courier } from './courier.ts';
import type { QueueWork } from './queue-work.ts';

/** How often progress is saved, and news of the group and its topic fetched. */
const TICK_MS = SECOND_MS;

export interface ShiftOptions {
  store: GroupStore;
  courier: Courier;
  group: Group;
  target: Target;
  claim: Claim;
  /** No call starts after this. */
  lastStartAt: number;
}

/** Why a shift could not get its function to run. */
export type Obstacle = 'throttled' | 'unreachable';

/**
 * One invocation's work on one group, with up to `maxConcurrency` calls of its function at once. It sees each call
 * end, so a crash or a time-out of the function is counted like any failure, with no write for each batch.
 */
export class Shift {
  readonly #options: ShiftOptions;
  readonly #calls = new Set<Promise<void>>();
  /** None once the group is deleted. */
  #queues: readonly QueueWork[];
  #group: Group;
  #limit: number;
  #ending = false;
  #obstacle: Obstacle | undefined;

  constructor(options: ShiftOptions) {
    this.#options = options;
    this.#queues = options.courier.queues;
    this.#group = options.group;
    this.#limit = options.target.maxConcurrency;
  }

  /** Ends when there is nothing to do for now, when time is up, or when the group has changed. */
  async run(): Promise<Obstacle | undefined> {
    try {
      await this.#work();
    } finally {
      await Promise.all(this.#calls);
      while (await this.#save());
    }
    return this.#obstacle;
  }

  async #work(): Promise<void> {
    const { store, courier, claim, lastStartAt } = this.#options;
    const { runtime } = store;
    const mayStart = (): boolean => !this.#ending && claim.isFresh && runtime.now() < lastStartAt;
    for (let tickAt = 0; ; ) {
      if (runtime.now() >= tickAt) {
        await this.#tick();
        tickAt = runtime.now() + TICK_MS;
      }
      const running = this.#calls.size;
      if (mayStart() && running < this.#limit) {
        const call = await courier.next();
        if (call) this.#start(call);
        // A call that has ended meanwhile may have freed messages that the courier had passed.
        if (call || this.#calls.size < running || runtime.now() >= tickAt) continue;
      }
      if (this.#calls.size === 0) {
        if (mayStart() && (await this.#save())) continue;
        return;
      }
      const waiting = new AbortController();
      await Promise.race([
        ...this.#calls,
        runtime.sleep(Math.max(tickAt - runtime.now(), 0), waiting.signal).catch(() => {}),
      ]);
      waiting.abort();
    }
  }

  async #tick(): Promise<void> {
    const { store, group: first, claim } = this.#options;
    // The heads before the group, so that its filter is at least as new as any message below them.
    const [heads] = await settleAll([store.brokers.reachableHeads(first), claim.renew()]);
    const group = await store.groups.get({ topic: first.topic, group: first.name });
    if (group?.id !== first.id) {
      this.#queues = [];
      this.#ending = true;
      return;
    }
    this.#group = group;
    this.#ending ||=
      group.paused ||
      group.generation !== first.generation ||
      !isDeepStrictEqual(group.settings.target, first.settings.target);
    for (const work of this.#queues) {
      const head = heads.get(work.queue);
      work.ends = head === undefined ? undefined : { log: head, redriven: group.redriven[work.queue] ?? 0 };
      work.ledger.advance(termsOf(group), store.runtime.now());
    }
    await this.#save();
  }

  /** True if it freed anything. */
  async #save(): Promise<boolean> {
    return (await settleAll(this.#queues.map((work) => work.save()))).includes(true);
  }

  #start(call: Call): void {
    const running = call.invoke().then((invocation) => {
      this.#calls.delete(running);
      if (invocation.outcome === 'throttled' || invocation.outcome === 'unreachable') {
        this.#heed(invocation.outcome, invocation.error);
      }
      call.settle(invocation, termsOf(this.#group), this.#options.store.runtime.now());
    });
    this.#calls.add(running);
  }

  /** The function never ran. As many calls as are running is what it can take. */
  #heed(obstacle: Obstacle, error: unknown): void {
    const { store, group } = this.#options;
    this.#limit = this.#calls.size;
    if (obstacle === 'unreachable' || this.#limit === 0) {
      this.#ending = true;
      this.#obstacle = obstacle;
    }
    if (obstacle === 'unreachable') {
      store.logger.error('A function could not be invoked', { topic: group.topic, group: group.name, error });
    }
  }
}
