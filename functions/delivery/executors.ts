import { messageOf } from '../../shared/errors.ts';
import type { Rules } from '../../shared/ledger/ledger.ts';
import { Tally } from '../../shared/ledger/tally.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { LedgerRecord } from '../groups/ledgers.ts';
import type { Group } from '../groups/records.ts';
import type { GroupStore } from '../groups/store.ts';
import type { Invocation } from '../platform/callee.ts';
import type { TopicRecords } from '../registry/topics.ts';
import type { Component } from '../topologies/component.ts';
import { bundleKeyOf, type Objects } from '../topologies/objects.ts';
import type { BatchResult, Bundle, RunnerEvent } from '../topologies/runner-protocol.ts';
import { TaskFiles } from '../topologies/task-files.ts';
import { type Call, type Courier, SEARCH_MS } from './courier.ts';
import { QueueWork } from './queue-work.ts';
import { readRunnerAnswer } from './runner-answer.ts';
import { Task } from './task.ts';
import { TupleBatch } from './tuple-batch.ts';

/** After a crash, this many tuples at most are run one by one. */
const BATCH_TUPLES = 2000;

export interface ExecutorsOptions {
  store: GroupStore;
  topics: TopicRecords;
  objects: Objects;
  group: Group;
  component: Component;
  callRunner(event: string): Promise<Invocation>;
}

interface Slot {
  work: QueueWork;
  task: Task;
  running: boolean;
}

/** Brings a component's tuples to the runner. Each queue is a task, and has one call at a time. */
export class Executors implements Courier {
  readonly queues: QueueWork[];
  readonly #options: ExecutorsOptions;
  /** The one that has waited longest first. */
  readonly #slots: Set<Slot>;
  #bundle: Bundle | undefined;
  /** Follows what the runner gets through in one call, so a slow bolt is not sent the same tuples again and again. */
  #size = BATCH_TUPLES;

  constructor(options: ExecutorsOptions, records: (LedgerRecord | undefined)[]) {
    const { store, topics, objects, group, component } = options;
    const [files, memory] = [new TaskFiles(objects, component.topology), new Tally()];
    const slots = records.map((record, queue) => {
      const task = new Task({ store, topics, files, component }, record?.task);
      return { work: new QueueWork(store, group, queue, record, memory, task), task, running: false };
    });
    this.#options = options;
    this.#slots = new Set(slots);
    this.queues = slots.map(({ work }) => work);
  }

  async next(): Promise<Call | undefined> {
    const { runtime } = this.#options.store;
    const until = runtime.now() + SEARCH_MS;
    for (const slot of [...this.#slots]) {
      const { work, task } = slot;
      if (slot.running || !task.takesMore) continue;
      while (!work.peek() && runtime.now() < until && (await work.supply(Infinity)));
      if (!work.peek()) continue;
      this.#slots.delete(slot);
      this.#slots.add(slot);
      return this.#prepare(slot);
    }
    return undefined;
  }

  async #prepare(slot: Slot): Promise<Call> {
    const { store, objects, component, callRunner } = this.#options;
    const { work, task } = slot;
    this.#bundle ??= await objects.bundleAt(bundleKeyOf(component.topology));
    const state = await task.loadState();
    const max = task.record.singles > 0 ? 1 : this.#size;
    const batch = new TupleBatch(work, task, component, state, max, store.runtime.now());
    const stateRoom = [...this.#slots].reduce(
      (room, each) => room - each.task.record.stateBytes,
      LIMITS.topology.stateBytes,
    );
    const event: RunnerEvent = {
      bundle: this.#bundle,
      batch: { component, task: work.queue, tuples: batch.tuples, state: [...batch.state], stateRoom },
    };
    slot.running = true;
    return {
      invoke: async () => readRunnerAnswer(await callRunner(JSON.stringify(event)), component),
      settle: (invocation: Invocation, rules: Rules, nowMs: number) => {
        slot.running = false;
        batch.settle(this.#outcomesOf(invocation, task, batch.tuples.length), rules, nowMs);
      },
    };
  }

  #outcomesOf(invocation: Invocation, task: Task, sent: number): BatchResult['outcomes'] {
    const { record } = task;
    if (invocation.outcome === 'returned') {
      const result = invocation.value as BatchResult;
      const ran = result.outcomes.length;
      task.adopt(result);
      record.singles = Math.max(record.singles - 1, 0);
      this.#size = ran < sent ? ran : Math.min(Math.max(this.#size, 2 * ran), BATCH_TUPLES);
      return result.outcomes;
    }
    if (invocation.outcome === 'throttled') return [];
    // A crash says nothing of which tuple caused it. No attempt is counted, and going one by one will tell.
    if (invocation.outcome === 'failed') record.singles = sent > 1 ? sent : 0;
    if (invocation.outcome === 'failed' && sent === 1) return [{ error: invocation.error }];
    task.report(messageOf(invocation.error));
    return [];
  }
}
