import { type ClientEvent, type ConsumeOptions, GiveUp, type GroupMessage, type Handler } from '../../client/index.ts';
import { Scope } from '../../client/signals.ts';
import { PROTOCOLS } from '../../shared/protocols.ts';
import type { Chance } from './chance.ts';
import { type GroupHistory, type Handling, type Tenure, toSeen } from './history.ts';
import type { Stage } from './stage.ts';

const SEATS = 2;
/** A member leaves in the middle of its work, after so many calls, or when it has long had too few. */
const STAY = { calls: [100, 1500], ms: 6000 } as const;
const AWAY_MS = [0, 800] as const;
const SLOW_MS = 10;
/** One message in so many is slow, fails its first attempt, or can never be handled. */
const ONE_IN = { slow: 23, flaky: 101, hopeless: 997 };

/** The members of one group, which come and go and record what they handle. */
export class Members {
  readonly history: GroupHistory;
  readonly #stage: Stage;
  #joined = 0;
  #clock = 0;

  constructor(stage: Stage, name: string, tag?: string) {
    this.history = { name, tag, handlings: [] };
    this.#stage = stage;
    stage.history.groups.push(this.history);
  }

  /** Members replace each other until `calm` aborts. Then one more stays until the run is over. */
  async run(calm: AbortSignal): Promise<void> {
    const seats = Array.from({ length: SEATS }, async (_, seat) => {
      const chance = this.#stage.chance.for(`${this.history.name}/${seat}`);
      const instanceId = seat === 0 ? undefined : `seat-${seat}`;
      while (!calm.aborted) await this.#visit(chance, instanceId, calm);
    });
    await Promise.all(seats);
    if (!this.#stage.signal.aborted) await this.#consume({ signal: this.#stage.signal });
  }

  async #visit(chance: Chance, instanceId: string | undefined, calm: AbortSignal): Promise<void> {
    const stay = new Scope(calm);
    let calls = chance.between(...STAY.calls);
    const member = this.#consume({ instanceId, protocol: chance.pick(PROTOCOLS), signal: stay.signal }, () => {
      if (--calls === 0) stay.end();
    });
    await this.#stage.pause(STAY.ms, stay.signal);
    stay.end();
    await member;
    await this.#stage.pause(chance.between(...AWAY_MS), calm);
  }

  #consume(options: ConsumeOptions, onCall?: () => void): Promise<void> {
    const member = `member ${++this.#joined}`;
    const tenures = new Map<number, Tenure>();
    const tenureOf = (queue: number): Tenure => {
      const tenure = tenures.get(queue) ?? { member, released: false };
      tenures.set(queue, tenure);
      return tenure;
    };
    const onEvent = (event: ClientEvent): void => {
      for (const queue of 'queues' in event ? event.queues : []) {
        if (event.type === 'revoked') tenureOf(queue).released = true;
        else tenures.delete(queue);
      }
    };
    const handler: Handler<string> = (message, { signal }) => {
      onCall?.();
      return this.#handle(message, tenureOf(message.queue), signal);
    };
    const { name } = this.history;
    // A member outlasts any outage, but only once it has begun.
    return this.#stage.insist(`run ${member} of group ${name}`, async () => {
      await this.#stage.withClient((topic) =>
        topic.group(name).consume(handler, { ...options, drainTimeout: '2s', onEvent }),
      );
    });
  }

  async #handle(message: GroupMessage<string>, tenure: Tenure, signal: AbortSignal): Promise<void> {
    const times = { startedAt: ++this.#clock, endedAt: Infinity };
    const handling: Handling = { ...toSeen(message), ...times, tenure, outcome: 'aborted' };
    this.history.handlings.push(handling);
    const is = (trait: keyof typeof ONE_IN): boolean => (handling.number + 1) % ONE_IN[trait] === 0;

    if (is('slow')) await this.#stage.pause(SLOW_MS, signal);
    handling.endedAt = ++this.#clock;
    signal.throwIfAborted();
    handling.outcome = is('hopeless') ? 'gave-up' : is('flaky') && message.attempt === 1 ? 'threw' : 'handled';
    if (handling.outcome === 'gave-up') throw new GiveUp('Given up on purpose');
    if (handling.outcome === 'threw') throw new Error('Failed on purpose');
  }
}
