import { randomBytes } from 'node:crypto';
import type { Body } from '../../shared/api/contracts.ts';
import type { LedgerState, Pending, ReceivedMessage } from '../../shared/api/group-models.ts';
import { escapedBytes, toJsonMessage } from '../../shared/json-form.ts';
import type { Ledger } from '../../shared/ledger/ledger.ts';
import type { Item, Track } from '../../shared/ledger/track.ts';
import { LIMITS, REPLY_ROOM } from '../../shared/limits.ts';
import { parseDurationWithin, SECOND_MS } from '../../shared/time.ts';
import { editLedger } from '../groups/edit.ts';
import { ledgersInUse } from '../groups/ownership.ts';
import type { Group } from '../groups/records.ts';
import { type GroupStore, readTrack } from '../groups/store.ts';
import { advanceGroup } from './evictions.ts';
import { formatReceipt } from './receipts.ts';
import { checkWay } from './targets.ts';

/** After this a call gives what it has. What it has scanned is saved, so the next goes on from there. */
const SCAN_MS = 2 * SECOND_MS;
const FIRST_READ_MESSAGES = 64;

export function parseLease(text: string): number {
  return parseDurationWithin(text, 'lease', '1ms', '12h');
}

/** What one call still has room for in one queue. */
interface Room {
  count: number;
  bytes: number;
  /** Whether the reply is still empty, and so takes any one message. */
  empty: boolean;
}

export async function receive(store: GroupStore, first: Group, request: Body<'receive'>): Promise<ReceivedMessage[]> {
  const leaseMs = parseLease(request.lease);
  // The heads before the group, so that its filter is at least as new as any message below them.
  const heads = await store.brokers.reachableHeads(first);
  const group = await advanceGroup(store, await store.groups.find({ topic: first.topic, group: first.name }));
  await checkWay(store, group, 'receive');
  if (group.paused) return [];

  const ledgers = (await ledgersInUse(store, group)).filter(({ queue }) => heads.has(queue));
  const until = store.runtime.now() + SCAN_MS;
  // From a random queue, so that callers spread out and no queue starves.
  ledgers.push(...ledgers.splice(0, Math.floor(store.runtime.random() * ledgers.length)));
  const messages: ReceivedMessage[] = [];
  let room: Room = { count: request.max, bytes: REPLY_ROOM, empty: true };
  for (const { queue, ledger } of ledgers) {
    if (room.count === 0 || (messages.length > 0 && store.runtime.now() > until)) break;
    const ends = { log: heads.get(queue) ?? 0, redriven: group.redriven[queue] ?? 0 };
    const due = duePending(ledger, store.runtime.now());
    if (due.length === 0 && ledger.log.next >= ends.log && ledger.redriven.next >= ends.redriven) continue;
    try {
      // A lease that has ended may leave a dead letter, whose key is free only once that is stored.
      if (due.some(({ lease, dead }) => lease || dead)) await editLedger(store, group, queue, () => {});
      const leaser = await editLedger(store, group, queue, (current) =>
        new Leaser(store, group, queue, { ...room }, leaseMs).fill(current, ends, until),
      );
      messages.push(...(leaser?.messages ?? []));
      room = leaser?.room ?? room;
    } catch (error) {
      // What is already leased must reach the caller.
      if (messages.length === 0) throw error;
      break;
    }
  }
  return messages;
}

type Ends = Record<Track['name'], number>;

function duePending({ log, redriven }: LedgerState, nowMs: number): Pending[] {
  return [...log.pending, ...redriven.pending].filter(({ dueAt = 0 }) => dueAt <= nowMs);
}

/** Leases from one ledger what one call has room for. */
class Leaser {
  readonly messages: ReceivedMessage[] = [];
  readonly room: Room;
  readonly #store: GroupStore;
  readonly #group: Group;
  readonly #queue: number;
  readonly #leaseMs: number;

  constructor(store: GroupStore, group: Group, queue: number, room: Room, leaseMs: number) {
    this.#store = store;
    this.#group = group;
    this.#queue = queue;
    this.room = room;
    this.#leaseMs = leaseMs;
  }

  async fill(ledger: Ledger, ends: Ends, until: number): Promise<this> {
    for (const track of ledger.tracks) {
      const address = { group: this.#group, queue: this.#queue, track: track.name };
      for (let max = Math.max(this.room.count, FIRST_READ_MESSAGES); this.room.count > 0; max *= 4) {
        const from = track.wanted(ends[track.name]);
        if (from === undefined) break;
        const stretch = await readTrack(this.#store, address, from, Math.min(max, LIMITS.requestMessages));
        track.absorb(stretch, () => this.#leaseReady(track) && track.next < ends[track.name]);
        this.#leaseReady(track);
        if (this.#store.runtime.now() > until) break;
      }
    }
    return this;
  }

  /** True if there is room for more. */
  #leaseReady(track: Track): boolean {
    const { room } = this;
    for (let lane = track.peek(); lane && room.count > 0; lane = track.peek()) {
      const { at, message } = lane.items.peekFront() as Item;
      const lease = randomBytes(6).toString('base64url');
      const receipt = formatReceipt({ queue: this.#queue, track: track.name, at, lease });
      const received = { ...toJsonMessage(message), attempt: lane.pending.attempts + 1, receipt };
      room.bytes -= escapedBytes(received);
      if (room.bytes < 0 && !room.empty) {
        room.count = 0;
        break;
      }
      const now = this.#store.runtime.now();
      track.take(lane, 1, now);
      Object.assign(lane.pending, { lease, dueAt: now + this.#leaseMs });
      this.messages.push(received);
      room.count--;
      room.empty = false;
    }
    return room.count > 0;
  }
}
