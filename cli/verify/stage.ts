import type { Client, Topic } from '../../client/index.ts';
import { Wakeup } from '../../client/signals.ts';
import { isRetryable, messageOf } from '../../shared/errors.ts';
import { Chance } from './chance.ts';
import type { History } from './history.ts';

const POLL_MS = 200;

export type Role = 'producer' | 'reader' | 'member';

export interface StageOptions {
  topic: string;
  seed: number;
  /** How long anything that has to happen may take. */
  patienceMs: number;
  /** Each actor has a client of its own, as if it were a process. */
  connect(role: Role): Client;
}

/** What the actors of one run share. */
export class Stage {
  readonly history: History = { sent: [], readings: [], groups: [], stalls: [] };
  readonly chance: Chance;
  /** Aborts when the run is over. */
  readonly signal: AbortSignal;
  readonly patienceMs: number;
  readonly #options: StageOptions;

  constructor(options: StageOptions, signal: AbortSignal) {
    this.chance = new Chance(String(options.seed));
    this.signal = signal;
    this.patienceMs = options.patienceMs;
    this.#options = options;
  }

  /** Lends the topic through a new client. */
  async as<T>(role: Role, act: (topic: Topic<string>) => Promise<T>): Promise<T> {
    const client = this.#options.connect(role);
    return act(client.topic(this.#options.topic, { codec: 'text' })).finally(() => client.close());
  }

  /** Ends early, and quietly, when `signal` aborts. */
  pause(ms: number, signal = this.signal): Promise<void> {
    return new Wakeup().wait(signal, ms);
  }

  /** Tries until `attempt` no longer names an obstacle or fails. If that takes too long, it records a stall. */
  async insist(goal: string, attempt: () => Promise<string | undefined> | string | undefined): Promise<void> {
    const deadline = performance.now() + this.patienceMs;
    while (!this.signal.aborted) {
      try {
        const obstacle = await attempt();
        if (obstacle === undefined) return;
        if (performance.now() > deadline) return this.stall(goal, obstacle);
      } catch (error) {
        if (!isRetryable(error) || performance.now() > deadline) return this.stall(goal, error);
      }
      await this.pause(POLL_MS);
    }
  }

  stall(goal: string, cause: unknown): void {
    if (!this.signal.aborted) this.history.stalls.push(`Could not ${goal}: ${messageOf(cause)}`);
  }
}
