import type { TrackLane } from '../../shared/ledger/ledger.ts';
import type { Place } from '../../shared/ledger/place.ts';
import type { Item } from '../../shared/ledger/track.ts';
import type { Delivery } from './member-context.ts';
import type { OwnedQueue } from './owned-queue.ts';
import type { HandlerContext } from './types.ts';

/** How long a handler that was aborted gets to return, before its keys may run again. */
export const ABORT_GRACE_MS = 2000;

/** The messages that a call has from one lane. */
export interface Share extends TrackLane<Place> {
  owned: OwnedQueue;
  items: Item<Place>[];
}

/** Most handlers never look at their signal, and making one costs more than the rest of a call. */
class LazyContext implements HandlerContext {
  #controller: AbortController | undefined;

  static controllerOf(context: LazyContext): AbortController {
    context.#controller ??= new AbortController();
    return context.#controller;
  }

  /** An own property, so that a copy of the context has it too. */
  declare readonly signal: AbortSignal;

  constructor() {
    Object.defineProperty(this, 'signal', LAZY_SIGNAL);
  }
}

const LAZY_SIGNAL = {
  enumerable: true,
  get(this: LazyContext): AbortSignal {
    return LazyContext.controllerOf(this).signal;
  },
};

/** One call of the user's handler. */
export class Call {
  readonly shares: Share[];
  readonly context = new LazyContext();
  /** When the handler was called, by this process's clock. */
  startedAt = Infinity;
  /** Whether the member, rather than the message, is why it was aborted. */
  wasCutOff = false;
  /** Set when it is aborted through a fault of its own: the attempt has failed, whatever the handler does next. */
  doom: { error: unknown; at: number } | undefined;

  constructor(shares: Share[]) {
    this.shares = shares;
  }

  deliveries(): Delivery[] {
    const deliveries: Delivery[] = [];
    for (const { items, lane } of this.shares) {
      const { attempts, error: lastError } = lane.pending;
      for (const { at, message } of items) deliveries.push({ at, message, attempt: attempts + 1, lastError });
    }
    return deliveries;
  }

  involves(owned: OwnedQueue): boolean {
    return this.shares.some((share) => share.owned === owned);
  }

  cutOff(reason: unknown): void {
    this.wasCutOff = true;
    this.abort(reason);
  }

  abort(reason: unknown): void {
    LazyContext.controllerOf(this.context).abort(reason);
  }
}
