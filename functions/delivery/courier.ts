import type { Rules } from '../../shared/ledger/ledger.ts';
import { SECOND_MS } from '../../shared/time.ts';
import type { Invocation } from '../platform/callee.ts';
import type { QueueWork } from './queue-work.ts';

/** After this, a batch goes as it is, so that a long search through filtered messages does not put off saving. */
export const SEARCH_MS = SECOND_MS;

/** One call of the code that handles a group. Its messages are taken, and `settle` gives each its verdict. */
export interface Call {
  invoke(): Promise<Invocation>;
  /** A call that never ran costs no attempt. */
  settle(invocation: Invocation, rules: Rules, nowMs: number): void;
}

/** How a group's messages reach the code that handles them: a user's function, or a component of a topology. */
export interface Courier {
  readonly queues: readonly QueueWork[];
  /** Undefined if no message can start now. */
  next(): Promise<Call | undefined>;
}
