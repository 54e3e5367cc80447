import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { BatchAnswer, BatchEvent, CheckEvent, ItemFailure } from '../../shared/api/lambda-events.ts';
import { ContrailError } from '../../shared/errors.ts';
import { clipError } from '../../shared/ledger/retry.ts';
import { toFailure } from '../../shared/ledger/verdicts.ts';
import { type Codec, type CodecName, jsonToMessage, resolveCodec, toWaitingMessage } from '../codec.ts';
import type { GroupMessage, Handler } from '../group/types.ts';
import { checkCount, checkOptions } from '../options.ts';
import type { Checker, Verdict } from '../transactions/types.ts';

export { GiveUp, RetryAfter } from '../../shared/ledger/verdicts.ts';
export type { BatchAnswer, BatchEvent, CheckEvent, Handler };

/** Enough to answer before Lambda's time limit fails the whole batch. */
const ANSWER_MS = 300;

export interface LambdaOptions<T> {
  /** Defaults to `json`. */
  codec?: CodecName | Codec<T> | undefined;
}

export interface LambdaContext {
  getRemainingTimeInMillis(): number;
}

/** Makes a Lambda function of a handler that `consume` could run. A batch has no key twice, so its messages run side by side. */
export function lambdaHandler<T = unknown>(
  handler: Handler<T>,
  options: LambdaOptions<T> & { /** Defaults to 16. */ concurrency?: number | undefined } = {},
): (event: BatchEvent, context?: Partial<LambdaContext>) => Promise<BatchAnswer> {
  const { codec: given, concurrency = 16 } = checkOptions(options, ['codec', 'concurrency']);
  const codec = resolveCodec(given);
  checkCount('concurrency', concurrency, 1);

  return async ({ messages }, context) => {
    const controller = new AbortController();
    const { signal } = controller;
    setMaxListeners(0, signal);
    const leftMs = context?.getRemainingTimeInMillis?.();
    const late = (): void => controller.abort(new ContrailError('TIMEOUT', 'The function ran out of time'));
    const timer = leftMs === undefined ? undefined : setTimeout(late, leftMs - ANSWER_MS);

    const handle = async ({ attempt, ...json }: BatchEvent['messages'][number]): Promise<ItemFailure[]> => {
      if (signal.aborted) return [{ itemIdentifier: json.id, unstarted: true }];
      try {
        const message = jsonToMessage(codec, json);
        // Reading the body is what fails if it does not suit the codec.
        const decoded: GroupMessage<T> = { ...message, body: message.body, attempt };
        // Never abandoned: Lambda would freeze it, and thaw it beside its key's later messages.
        await handler(decoded, { signal });
        signal.throwIfAborted();
        return [];
      } catch (thrown) {
        const { error, delayMs, giveUp } = toFailure(thrown, false);
        return [
          {
            itemIdentifier: json.id,
            error: clipError(error),
            delay: delayMs === undefined ? undefined : `${delayMs}ms`,
            giveUp,
            interrupted: signal.aborted || undefined,
          },
        ];
      }
    };
    const failures = await pLimit(concurrency).map(messages, handle);
    clearTimeout(timer);
    return { batchItemFailures: failures.flat() };
  };
}

/** Makes a Lambda function of a transaction checker. */
export function lambdaChecker<T = unknown>(
  checker: Checker<T>,
  options: LambdaOptions<T> = {},
): (event: CheckEvent) => Promise<Verdict> {
  const codec = resolveCodec(checkOptions(options, ['codec']).codec);
  return async ({ transaction }) =>
    checker({ ...transaction, messages: transaction.messages.map((message) => toWaitingMessage(codec, message)) });
}
