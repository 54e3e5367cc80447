import { toJsonMessage } from '../../shared/json-form.ts';
import type { TrackLane } from '../../shared/ledger/ledger.ts';
import type { Item } from '../../shared/ledger/track.ts';
import { REPLY_ROOM } from '../../shared/limits.ts';
import type { Runtime } from '../../shared/runtime.ts';
import { SEARCH_MS } from './courier.ts';
import type { QueueWork } from './queue-work.ts';

export interface Taken extends TrackLane {
  work: QueueWork;
  id: string;
  /** As it stands in the event. */
  json: string;
}

/** Fills batches from a group's queues in turn: one message of each key, and within Lambda's payload limit. */
export class Batcher {
  readonly #queues: readonly QueueWork[];
  readonly #runtime: Runtime;
  #turn: number;

  constructor(queues: readonly QueueWork[], runtime: Runtime) {
    this.#queues = queues;
    this.#runtime = runtime;
    this.#turn = Math.floor(runtime.random() * queues.length);
  }

  async next(max: number): Promise<Taken[]> {
    const batch: Taken[] = [];
    const until = this.#runtime.now() + SEARCH_MS;
    let room = REPLY_ROOM;
    for (let visits = 0; visits < this.#queues.length && batch.length < max; visits++) {
      const work = this.#queues[this.#turn % this.#queues.length] as QueueWork;
      while (batch.length < max) {
        const next = work.peek();
        if (!next) {
          if (this.#runtime.now() < until && (await this.#supply(work, max - batch.length, batch))) continue;
          break;
        }
        const { message } = next.lane.items.peekFront() as Item;
        const { attempts } = next.lane.pending;
        const json = JSON.stringify({ ...toJsonMessage(message), attempt: attempts + 1 });
        room -= Buffer.byteLength(json) + 1;
        // A message that has failed goes by itself, so that it alone is blamed. The next batch starts with it.
        if (batch.length > 0 && (attempts > 0 || room < 0)) return batch;
        next.track.take(next.lane, 1, this.#runtime.now());
        batch.push({ ...next, work, id: message.id, json });
        if (attempts > 0) max = 1;
      }
      this.#turn++;
    }
    return batch;
  }

  async #supply(work: QueueWork, count: number, batch: Taken[]): Promise<boolean> {
    try {
      return await work.supply(count);
    } catch (error) {
      for (const { track, lane } of batch) track.release(lane);
      throw error;
    }
  }
}
