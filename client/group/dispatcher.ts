import { ContrailError } from '../../shared/errors.ts';
import { MEMBER_LEASE } from '../../shared/ledger/ledger.ts';
import { toFailure } from '../../shared/ledger/verdicts.ts';
import { Wakeup } from '../signals.ts';
import { ABORT_GRACE_MS, Call, type Share } from './call.ts';
import type { MemberContext } from './member-context.ts';
import type { OwnedQueue } from './owned-queue.ts';
import type { Session } from './session.ts';

/** Handlers that never wait for I/O must still let heartbeats and commits run. */
const TURN_MS = 20;
/** After so many owners in a row have died, a message may be what kills them. */
const SUSPICIOUS_DEATHS = 2;
const ALONE_MS = 30_000;

export interface DispatcherOptions {
  context: MemberContext;
  session: Session;
  /** No handler starts once either has aborted. */
  stop: AbortSignal;
  over: AbortSignal;
  flush(): Promise<void>;
}

/** Runs the handler on a member's lanes, up to its concurrency, and settles the ledgers from what it does. */
export class Dispatcher {
  readonly #options: DispatcherOptions;
  readonly #queues: OwnedQueue[] = [];
  readonly #running = new Set<Call>();
  readonly #callEnded = new Wakeup();
  #turn = 0;
  #pumpIsDue = false;
  #turnEndsAt: number | undefined;
  /** A call that is to run with nothing beside it. */
  #alone: Call | undefined;
  #careful = false;
  #carefulCalls = 0;
  #nextProbe = 0;

  constructor(options: DispatcherOptions) {
    this.#options = options;
  }

  add(owned: OwnedQueue): void {
    this.#queues.push(owned);
    if (owned.ledger.deaths >= SUSPICIOUS_DEATHS) this.#carefulCalls = this.#nextProbe = 0;
    this.tick();
  }

  /** Starts nothing more of this queue. */
  remove(owned: OwnedQueue): void {
    this.#queues.splice(this.#queues.indexOf(owned), 1);
  }

  /** Resolves when no call has a message of this queue, or when `signal` aborts. */
  async drained(owned: OwnedQueue, signal: AbortSignal): Promise<void> {
    const involved = (): boolean =>
      this.#alone?.involves(owned) || [...this.#running].some((call) => call.involves(owned));
    while (!signal.aborted && involved()) await this.#callEnded.wait(signal);
  }

  /** Tells this queue's handlers that their work is no longer wanted. */
  abort(owned: OwnedQueue, reason: ContrailError): void {
    for (const call of this.#running) if (call.involves(owned)) call.cutOff(reason);
  }

  /** Stops waiting for this queue's handlers. Their attempts do not count. */
  abandon(owned: OwnedQueue): void {
    for (const call of this.#running) if (call.involves(owned)) this.#end(call, release);
  }

  /** Ends the calls that are past their time limit, or whose message an operator has skipped. */
  tick(): void {
    const { api, settings } = this.#options.context;
    this.#careful = this.#queues.some(({ ledger }) => ledger.deaths >= SUSPICIOUS_DEATHS);
    for (const call of this.#running) {
      if (call.doom && api.runtime.now() - call.doom.at >= ABORT_GRACE_MS) this.#fail(call, call.doom.error);
      const late = api.runtime.now() - call.startedAt >= settings.handlerTimeoutMs;
      if (call.doom || (!late && !call.shares.some(({ lane }) => lane.pending.dead))) continue;
      const error = late
        ? new ContrailError('TIMEOUT', `The handler ran past its limit of ${settings.handlerTimeoutMs} ms`)
        : new ContrailError('ABORTED', 'An operator skipped the message');
      call.doom = { error, at: api.runtime.now() };
      call.abort(error);
    }
    this.pump();
  }

  /** Starts all that can start. */
  pump(): void {
    const { api, settings } = this.#options.context;
    while (this.#running.size < settings.concurrency && !this.#alone && this.#mayStart()) {
      this.#turnEndsAt ??= this.#beginTurn();
      if (api.runtime.now() >= this.#turnEndsAt) return;
      const probing = this.#careful && this.#carefulCalls >= this.#nextProbe;
      const call = this.#gather(probing ? 1 : settings.batchSize);
      if (!call) return;
      if (this.#careful) this.#countCareful(probing);
      if (probing || call.shares[0]?.lane.pending.alone) void this.#runAlone(call);
      else void this.#run(call);
    }
  }

  #mayStart(): boolean {
    const { context, session, stop, over } = this.#options;
    return !stop.aborted && !over.aborted && !context.control.paused && !session.terms.paused && session.holdsLease;
  }

  #beginTurn(): number {
    setImmediate(() => {
      const cutShort = this.#options.context.api.runtime.now() >= (this.#turnEndsAt ?? 0);
      this.#turnEndsAt = undefined;
      if (cutShort) this.pump();
    });
    return this.#options.context.api.runtime.now() + TURN_MS;
  }

  /** The first calls are all probes, and then ever fewer. Each death narrows down where the fatal message is. */
  #countCareful(probing: boolean): void {
    this.#carefulCalls++;
    if (probing) this.#nextProbe = this.#carefulCalls + (this.#carefulCalls < 64 ? 0 : this.#carefulCalls / 8);
  }

  /** Takes from the queues in turn. A message that has failed goes by itself, so that it alone is blamed. */
  #gather(max: number): Call | undefined {
    const shares: Share[] = [];
    for (let room = max, empty = 0; room > 0 && empty < this.#queues.length; ) {
      const owned = this.#queues[this.#turn++ % this.#queues.length] as OwnedQueue;
      const next = owned.next(room - 1);
      const isRetry = next !== undefined && (next.lane.pending.attempts > 0 || next.lane.pending.singles !== undefined);
      if (isRetry && shares.length > 0) {
        // The next call starts with it.
        this.#turn--;
        break;
      }
      if (!next) {
        empty++;
        continue;
      }
      const items = next.track.take(next.lane, isRetry ? 1 : room, this.#options.session.now());
      shares.push({ track: next.track, lane: next.lane, owned, items });
      room = isRetry ? 0 : room - items.length;
      empty = 0;
    }
    return shares.length > 0 ? new Call(shares) : undefined;
  }

  /** Records the attempt before it begins, so that if the process dies the next owner knows which message did it. */
  async #runAlone(call: Call): Promise<void> {
    const { flush } = this.#options;
    this.#alone = call;
    await this.#waitAWhile(() => this.#running.size === 0);
    for (const { track, lane } of call.shares) {
      lane.pending.lease = MEMBER_LEASE;
      track.refresh(lane);
    }
    await flush();
    if (this.#mayStart() && call.shares.every(({ owned }) => this.#queues.includes(owned) && !owned.outdated.aborted)) {
      void this.#run(call);
      await this.#waitAWhile(() => !this.#running.has(call));
    } else {
      call.shares.forEach(release);
    }
    // Or a death in the next call would be blamed on this one.
    await flush();
    this.#alone = undefined;
    this.#callEnded.notify();
    this.pump();
  }

  /** One handler that hangs must not stop the whole member, even at the risk of blaming the wrong message. */
  async #waitAWhile(isDone: () => boolean): Promise<void> {
    const { context, over } = this.#options;
    const until = context.api.runtime.now() + ALONE_MS;
    for (let leftMs = ALONE_MS; leftMs > 0 && !isDone() && !over.aborted; leftMs = until - context.api.runtime.now()) {
      await this.#callEnded.wait(over, leftMs);
    }
  }

  async #run(call: Call): Promise<void> {
    const { context } = this.#options;
    this.#running.add(call);
    call.startedAt = context.api.runtime.now();
    try {
      await context.handle(call.deliveries(), call.context);
    } catch (error) {
      return this.#fail(call, call.doom?.error ?? error);
    }
    // A handler may return from an abort without having done its work.
    if (call.doom) this.#fail(call, call.doom.error);
    else this.#end(call, call.wasCutOff ? release : ({ track, lane }) => track.finish(lane));
  }

  #fail(call: Call, error: unknown): void {
    const { context, session, flush } = this.#options;
    const failure = toFailure(error, call.shares.flatMap(({ items }) => items).length > 1);
    this.#end(call, (share) => {
      // A handler that obeys an abort has not failed.
      if (call.wasCutOff && !call.doom) return release(share);
      const { pending } = share.lane;
      const dead = share.owned.ledger.fail(share, failure, session.terms, session.now());
      context.report({ type: 'failed', id: pending.id ?? '', attempt: pending.attempts, error, dead });
      if (dead) void flush();
    });
  }

  /** A call ends once: what its handler does after that is ignored. */
  #end(call: Call, settle: (share: Share) => void): void {
    if (!this.#running.delete(call)) return;
    for (const share of call.shares) {
      settle(share);
      if (share.lane.items.isEmpty() && share.lane.pending.count > 0) share.owned.supply();
    }
    this.#callEnded.notify();
    this.#pumpSoon();
  }

  /** Not from inside a pump, where a handler that throws at once would make the stack grow. */
  #pumpSoon(): void {
    if (this.#pumpIsDue) return;
    this.#pumpIsDue = true;
    void Promise.resolve().then(() => {
      this.#pumpIsDue = false;
      this.pump();
    });
  }
}

function release({ track, lane }: Share): void {
  track.release(lane);
}
