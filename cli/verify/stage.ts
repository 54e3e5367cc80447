import type { Client, Topic } from '../../client/index.ts';
import { Wakeup } from '../../client/signals.ts';
import { isRetryable, messageOf } from '../../shared/errors.ts';
import { backoffMs } from '../../shared/runtime.ts';
import { counted } from '../../shared/text.ts';
import { Chance } from './chance.ts';
import type { History } from './history.ts';

const POLL = { firstMs: 100, maxMs: 800 };

export interface StageOptions {
  topic: string;
  seed: number;
  /** How long anything that has to happen may go without progress. */
  patienceMs: number;
  /** Each actor has a client of its own, as if it were a process. */
  connect(): Client;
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
  async withClient<T>(act: (topic: Topic<string>) => Promise<T>): Promise<T> {
    const client = this.#options.connect();
    return act(client.topic(this.#options.topic, { codec: 'text' })).finally(() => client.close());
  }

  /** Ends early, and quietly, when `signal` aborts. */
  pause(ms: number, signal = this.signal): Promise<void> {
    return new Wakeup().wait(signal, ms);
  }

  /**
   * Tries until `attempt` succeeds and counts no messages as left to go. It records a stall if that count stops falling
   * for longer than the run's patience.
   */
  async insist(goal: string, attempt: () => Promise<number | undefined> | number): Promise<void> {
    let best = { left: Infinity, at: performance.now() };
    const isOverdue = (): boolean => performance.now() > best.at + this.patienceMs;
    for (let tries = 1; !this.signal.aborted; tries++) {
      try {
        const left = await attempt();
        if (!left) return;
        if (left < best.left) best = { left, at: performance.now() };
        if (isOverdue()) return this.stall(goal, `it is stuck with ${counted(left, 'message')} to go`);
      } catch (error) {
        if (!isRetryable(error) || isOverdue()) return this.stall(goal, error);
      }
      await this.pause(backoffMs(POLL, tries, 1));
    }
  }

  stall(goal: string, cause: unknown): void {
    if (!this.signal.aborted) this.history.stalls.push(`Could not ${goal}: ${messageOf(cause)}`);
  }
}
