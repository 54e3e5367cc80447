import { type ClientEvent, type ConsumeOptions, GiveUp, type Handler } from '../../client/index.ts';
import { Scope } from '../../client/signals.ts';
import { PROTOCOLS } from '../../shared/protocols.ts';
import type { Chance } from './chance.ts';
import { type GroupHistory, type Handling, type Tenure, toSeen } from './history.ts';
import type { Stage } from './stage.ts';

const SEATS = 2;
const STAY_MS = [1000, 4000] as const;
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
    const member = this.#consume({ instanceId, protocol: chance.pick(PROTOCOLS), signal: stay.signal });
    await this.#stage.pause(chance.between(...STAY_MS), calm);
    stay.end();
    await member;
    await this.#stage.pause(chance.between(...AWAY_MS), calm);
  }

  #consume(options: ConsumeOptions): Promise<void> {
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
    const { name } = this.history;
    return this.#stage
      .as('member', (topic) =>
        topic.group(name).consume(this.#handler(tenureOf), { ...options, drainTimeout: '2s', onEvent }),
      )
      .catch((error) => this.#stage.stall(`run ${member} of group ${name}`, error));
  }

  #handler(tenureOf: (queue: number) => Tenure): Handler<string> {
    return async (message, { signal }) => {
      const times = { startedAt: ++this.#clock, endedAt: Infinity };
      const handling: Handling = { ...toSeen(message), ...times, tenure: tenureOf(message.queue), outcome: 'aborted' };
      this.history.handlings.push(handling);
      const is = (trait: keyof typeof ONE_IN): boolean => (handling.number + 1) % ONE_IN[trait] === 0;

      if (is('slow')) await this.#stage.pause(SLOW_MS, signal);
      handling.endedAt = ++this.#clock;
      signal.throwIfAborted();
      handling.outcome = is('hopeless') ? 'gave-up' : is('flaky') && message.attempt === 1 ? 'threw' : 'handled';
      if (handling.outcome === 'gave-up') throw new GiveUp('Given up on purpose');
      if (handling.outcome === 'threw') throw new Error('Failed on purpose');
    };
  }
}
