import { fitting } from '../../shared/fitting.ts';
import { toJsonMessage } from '../../shared/json-form.ts';
import type { Rules, TrackLane } from '../../shared/ledger/ledger.ts';
import type { Failure } from '../../shared/ledger/retry.ts';
import type { Item } from '../../shared/ledger/track.ts';
import { REPLY_ROOM } from '../../shared/limits.ts';
import { type Component, tagOf } from '../topologies/component.ts';
import type { KeyedState } from '../topologies/keyed-state.ts';
import { type BatchResult, type Given, TASK_STATE } from '../topologies/runner-protocol.ts';
import type { InputCounts } from '../topologies/task-record.ts';
import type { QueueWork } from './queue-work.ts';
import type { Task } from './task.ts';

interface Candidate extends Item {
  lane: number;
  attempt: number;
}

/**
 * The tuples of one call of the runner: the oldest of one task that are ready, in the order of the log. Unlike a
 * function's batch it holds many of one key, because the runner goes one by one and leaves a key at its first failure.
 */
export class TupleBatch {
  readonly tuples: Given[];
  readonly state = new Map<string, string>();
  readonly #work: QueueWork;
  readonly #task: Task;
  readonly #lanes: TrackLane[] = [];
  readonly #candidates: Candidate[];

  constructor(work: QueueWork, task: Task, component: Component, state: KeyedState, max: number, nowMs: number) {
    this.#work = work;
    this.#task = task;
    this.#candidates = this.#take(max, nowMs);
    const tags = component.inputs.map(({ source, stream }) => tagOf(source, stream));
    const all = this.#candidates.map(({ message, lane, attempt }): Given => {
      const isSpout = component.kind === 'spout';
      const input = isSpout ? 0 : tags.indexOf(message.tag ?? '');
      const stateKey = component.inputs[input]?.keyed ? (message.key ?? TASK_STATE) : TASK_STATE;
      return { input, attempt, stateKey, lane, content: isSpout ? toJsonMessage(message) : message.body.toString() };
    });

    const attach = (key: string): number => {
      const value = this.state.has(key) ? undefined : state.get(key);
      if (value === undefined) return 0;
      this.state.set(key, value);
      return Buffer.byteLength(JSON.stringify([key, value]));
    };
    const room = REPLY_ROOM - attach(TASK_STATE);
    this.tuples = fitting(all, (tuple) => Buffer.byteLength(JSON.stringify(tuple)) + attach(tuple.stateKey), room);
  }

  /** Gives each lane back, less the tuples that ran. */
  settle(outcomes: BatchResult['outcomes'], rules: Rules, nowMs: number): void {
    const verdicts = this.#lanes.map((): { done: number; failure?: Failure } => ({ done: 0 }));
    for (const [index, { input, lane }] of this.tuples.entries()) {
      const outcome = outcomes[index];
      const verdict = verdicts[lane] as (typeof verdicts)[number];
      const counts: InputCounts | undefined = this.#task.record.inputs[input];
      if (outcome && typeof outcome === 'object') {
        verdict.failure = outcome;
        this.#task.report(outcome.error);
        if (counts) counts.failed++;
      } else if (typeof outcome === 'number' && counts) {
        verdict.done++;
        counts.acked++;
        counts.executeMs += outcome;
        counts.latencyMs += Math.max(nowMs - (this.#candidates[index] as Candidate).message.storedAt.getTime(), 0);
      }
    }
    for (const [index, { done, failure }] of verdicts.entries()) {
      const { track, lane } = this.#lanes[index] as TrackLane;
      if (done > 0) track.finish(Object.assign(lane, { taken: done }));
      else track.release(lane);
      if (failure) {
        track.take(lane, 1, nowMs);
        this.#work.ledger.fail({ track, lane }, failure, rules, nowMs);
      }
    }
  }

  /** A tuple that has failed goes by itself, so that if it crashes the runner, it alone is blamed. */
  #take(max: number, nowMs: number): Candidate[] {
    const all: Candidate[] = [];
    const first = this.#work.peek();
    for (let next = first; next && next.track === first?.track; next = this.#work.peek()) {
      const { attempts } = next.lane.pending;
      const lane = this.#lanes.push(next) - 1;
      for (const { at, message } of next.track.take(next.lane, attempts > 0 ? 1 : max, nowMs)) {
        all.push({ at, message, lane, attempt: attempts + 1 });
      }
    }
    const oldest = all.sort((a, b) => a.at - b.at).slice(0, max);
    const retry = oldest.findIndex(({ attempt }) => attempt > 1);
    return retry === -1 ? oldest : oldest.slice(0, Math.max(retry, 1));
  }
}
