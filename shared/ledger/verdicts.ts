import { messageOf } from '../errors.ts';
import { parseDurationWithin } from '../time.ts';
import type { Failure } from './retry.ts';

/** Thrown by a handler: the attempt counts, and the next comes after `delay` in place of the group's back-off. */
export class RetryAfter extends Error {
  override readonly name = 'RetryAfter';
  readonly delayMs: number;

  constructor(delay: string, message = `The handler asked for a retry after ${delay}`, options?: ErrorOptions) {
    super(message, options);
    this.delayMs = parseDurationWithin(delay, 'The delay of a retry', '0s', '365d');
  }
}

/** Thrown by a handler: the message becomes a dead letter at once. */
export class GiveUp extends Error {
  override readonly name = 'GiveUp';

  constructor(message = 'The handler gave up', options?: ErrorOptions) {
    super(message, options);
  }
}

/** Goes by the error's name, because a topology's bundle has its own copy of these classes. */
export function toFailure(thrown: unknown, inBatch: boolean): Failure {
  const name = thrown instanceof Error ? thrown.name : undefined;
  const delayMs = name === 'RetryAfter' ? (thrown as RetryAfter).delayMs : undefined;
  return { error: messageOf(thrown), delayMs, giveUp: name === 'GiveUp', inBatch };
}
