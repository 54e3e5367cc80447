import { addAbortSignal } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import type { NewMessage } from '../../client/types.ts';
import { ContrailError, hasCode } from '../../shared/errors.ts';
import { type Chunk, Chunker } from './chunker.ts';
import { type Labels, toMessage } from './fields.ts';
import type { Input } from './input.ts';
import { checkIsWholeRow, type Line, LineError, readLines } from './lines.ts';
import { PublishStopped, type Tally } from './stopped.ts';

export interface PublishLinesOptions {
  labels: Labels;
  /** Whether every run over this input must make the same calls to `send`. */
  repeatable: boolean;
  interrupt: AbortSignal;
  send(messages: NewMessage<Buffer>[]): Promise<void>;
  onProgress(lines: number, bytes: number): void;
}

/** Publishes each line, up to the first failure, and gives their count. Every failure is a `PublishStopped`. */
export async function publishLines(input: Input, options: PublishLinesOptions): Promise<number> {
  const { labels, repeatable, interrupt } = options;
  const tally: Tally = { published: 0, lastLine: 0 };

  async function send({ messages, first, last }: Chunk): Promise<void> {
    tally.unanswered = { from: first.number, to: last.number };
    await options.send(messages);
    tally.unanswered = undefined;
    tally.published += messages.length;
    tally.lastLine = last.number;
    options.onProgress(tally.published, last.end);
  }

  const chunker = new Chunker({ repeatable, send });
  const stop = AbortSignal.any([interrupt, chunker.failed]);
  try {
    try {
      if (input.size !== undefined) await checkIsText(input, stop);
      for await (const line of readLines(blocksOf(input, stop))) await chunker.add(messageAt(line, labels), line);
    } catch (error) {
      // A chunk cut short here would not match the next run's. If an earlier chunk failed, that is thrown instead.
      await (repeatable ? chunker.settle() : chunker.flush());
      throw interrupt.aborted ? new ContrailError('ABORTED', 'Interrupted') : error;
    }
    await chunker.flush();
    return tally.published;
  } catch (error) {
    throw new PublishStopped(error, tally, repeatable);
  }
}

async function* blocksOf(input: Input, stop: AbortSignal): AsyncGenerator<Buffer> {
  yield* addAbortSignal(stop, input.open());
  // Ctrl-C also ends the program that feeds a pipe, perhaps mid-line, and that end can be seen just before the signal.
  await setImmediate();
  stop.throwIfAborted();
}

/** A wrong encoding or line end is the whole file's fault, so it is found before any of the file is published. */
async function checkIsText(input: Input, stop: AbortSignal): Promise<void> {
  try {
    for await (const line of readLines(blocksOf(input, stop))) if (input.csv) checkIsWholeRow(line);
  } catch (error) {
    // Publishing stops at this line too, and reports it.
    if (!hasCode(error, 'TOO_LARGE')) throw error;
  }
}

function messageAt({ text, number }: Line, labels: Labels): NewMessage<Buffer> {
  try {
    return toMessage(text, labels);
  } catch (error) {
    throw error instanceof ContrailError ? new LineError(number, error.code, error.message) : error;
  }
}
