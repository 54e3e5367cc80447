import { ContrailError } from '../../shared/errors.ts';
import { Ledger, type TrackLane } from '../../shared/ledger/ledger.ts';
import { Tally } from '../../shared/ledger/tally.ts';
import type { Stretch, Track } from '../../shared/ledger/track.ts';
import { LIMITS, MIB } from '../../shared/limits.ts';
import { bury } from '../groups/bury.ts';
import { currentLedger, type LedgerRecord, ledgerKey } from '../groups/ledgers.ts';
import type { Group } from '../groups/records.ts';
import { type GroupStore, readTrack } from '../groups/store.ts';
import type { Task } from './task.ts';

/** For the messages that wait in lanes or in what has been read, in all of a group's queues. */
const MEMORY_BYTES = 128 * MIB;

type Ends = Record<Track['name'], number>;

/** One queue's ledger while a delivery holds its group. It is worked in memory, and saved now and then. */
export class QueueWork {
  readonly queue: number;
  readonly ledger: Ledger;
  /** How far each track goes. Undefined while the queue's broker is down. */
  ends: Ends | undefined;
  readonly #store: GroupStore;
  readonly #group: Group;
  readonly #memory: Tally;
  readonly #task: Task | undefined;
  #record: LedgerRecord | undefined;
  #saved: number;
  /** The rest of the last read of the log, which is usually many batches' worth. */
  #ahead: { stretch: Stretch; bytes: number } | undefined;

  constructor(
    store: GroupStore,
    group: Group,
    queue: number,
    record: LedgerRecord | undefined,
    memory: Tally,
    task?: Task,
  ) {
    this.#task = task;
    this.#store = store;
    this.#group = group;
    this.queue = queue;
    this.#record = record;
    this.#memory = memory;
    this.ledger = new Ledger(currentLedger(group, queue, record), new Tally(memory));
    this.#saved = this.ledger.changes;
  }

  peek(): TrackLane | undefined {
    for (const track of this.ledger.tracks) {
      const lane = track.peek();
      if (lane) return { track, lane };
    }
    return undefined;
  }

  /** Takes one step towards having `count` lanes ready. False if there is none to take. */
  async supply(count: number): Promise<boolean> {
    const { ends } = this;
    if (!ends) return false;
    if (this.#memory.bytes >= MEMORY_BYTES) this.#freeMemory();
    for (const track of this.ledger.tracks) {
      const admits = (): boolean => this.#memory.bytes < MEMORY_BYTES || track.laneCount === 0;
      const from = track.wanted(admits() ? ends[track.name] : 0);
      if (from === undefined) continue;
      const stretch = await this.#read(track, from, ends.log);
      track.absorb(stretch, () => track.readyCount < count && track.next < ends[track.name] && admits());
      if (this.#ahead && this.ledger.log.next >= this.#ahead.stretch.end) this.#keepAhead(undefined);
      return true;
    }
    return false;
  }

  /** Saves the ledger if it has changed, and stores its dead letters. True if that freed anything. */
  async save(): Promise<boolean> {
    const [store, group, { queue, ledger }] = [this.#store, this.#group, this];
    const [snapshot, changes] = [ledger.snapshot(), ledger.changes];
    if (this.#saved !== changes || this.#task?.changed) {
      const tenure = { epoch: this.#record?.epoch ?? 0, generation: group.generation, sequence: 0 };
      const next = { ...ledgerKey(group, { queue }), ...tenure, ledger: snapshot, task: await this.#task?.seal() };
      const record = await store.ledgers.swap(this.#record, next);
      if (!record) throw new ContrailError('LEASE_LOST', `Another consumer has taken over queue ${queue}`);
      [this.#record, this.#saved] = [record, changes];
    }
    const sent = (await this.#task?.follow(this.#record?.task)) ?? false;
    if (!this.ends) return sent;
    const graves = await bury(store, group, [{ queue, ledger: snapshot }]);
    ledger.buried(graves);
    return sent || graves.length > 0;
  }

  async #read(track: Track, from: number, head: number): Promise<Stretch> {
    const isNew = track.name === 'log' && from === track.next;
    if (isNew && this.#ahead) return { ...this.#ahead.stretch, from };
    const address = { group: this.#group, queue: this.queue, track: track.name };
    const max = Math.min((isNew ? head : track.next) - from, LIMITS.requestMessages);
    const stretch = await readTrack(this.#store, address, from, max);
    if (isNew) this.#keepAhead(stretch);
    return stretch;
  }

  #keepAhead(stretch: Stretch | undefined): void {
    const bytes = stretch?.items.reduce((sum, { message }) => sum + message.body.length, 0) ?? 0;
    this.#memory.add(bytes - (this.#ahead?.bytes ?? 0));
    this.#ahead = stretch && { stretch, bytes };
  }

  #freeMemory(): void {
    this.#keepAhead(undefined);
    for (const { track, lane } of this.ledger.lanes()) {
      if (lane.pending.dueAt !== undefined || lane.pending.dead) track.evict(lane);
    }
  }
}
