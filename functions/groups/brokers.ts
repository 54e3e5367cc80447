import type { Reply } from '../../shared/api/contracts.ts';
import type { OperationOf } from '../../shared/api/routes.ts';
import { DEFAULTS } from '../../shared/limits.ts';
import type { Runtime } from '../../shared/runtime.ts';
import { settleAll } from '../../shared/settle.ts';
import { SECOND_MS } from '../../shared/time.ts';
import {
  BINARY_TYPE,
  decodeReadReply,
  encodePublishRequest,
  type QueueBatch,
  type ReadResult,
} from '../../shared/wire/envelopes.ts';
import type { Database } from '../platform/database.ts';
import { callFunction, type Input, type Invoke, sendToFunction } from '../platform/invoke.ts';
import { brokerFunctions, type FunctionOf } from '../registry/broker-functions.ts';
import { byHost } from '../registry/placement.ts';
import type { Group } from './records.ts';

/** How long the other brokers get, once one has answered. */
const PATIENCE_MS = 2 * SECOND_MS;

type Topic = Pick<Group, 'topic' | 'topicId' | 'placement'>;

export interface Offsets {
  queue: number;
  offset: number;
  next: number;
}

/** Reaches a topic through the functions of its brokers. */
export class Brokers {
  readonly #invoke: Invoke;
  readonly #functionOf: FunctionOf;
  readonly #runtime: Runtime;
  /** Those that still owe an answer which nobody waits for. They are not asked for heads meanwhile. */
  readonly #lagging = new Set<string>();

  constructor(database: Database, invoke: Invoke, runtime: Runtime) {
    this.#invoke = invoke;
    this.#runtime = runtime;
    this.#functionOf = brokerFunctions(database, runtime);
  }

  /** A position's offset in each queue, and the queue's head, by queue. */
  async seek({ topic, topicId, placement }: Topic, at: string): Promise<Offsets[]> {
    const input = { params: { topic }, query: { topicId, at } };
    const replies = await settleAll(
      [...new Set(placement)].map(async (broker) =>
        callFunction(this.#invoke, await this.#functionOf(broker), 'seek', input),
      ),
    );
    return replies.flatMap(({ queues }) => queues).sort((a, b) => a.queue - b.queue);
  }

  async read({ topic, topicId, placement }: Topic, queue: number, offset: number, max: number): Promise<ReadResult> {
    const reply = await sendToFunction(this.#invoke, await this.#functionOf(placement[queue] ?? ''), 'read', {
      params: { topic, queue: String(queue) },
      query: { topicId, offset: String(offset), max: String(max) },
      headers: { accept: BINARY_TYPE },
    });
    return decodeReadReply(reply);
  }

  /** Under the same key, the same parts are stored once. */
  async publish({ topic, topicId, placement }: Topic, idempotencyKey: string, parts: QueueBatch[]): Promise<void> {
    const posts = byHost({ placement }, parts).map(async ([broker, hosted]) =>
      sendToFunction(this.#invoke, await this.#functionOf(broker), 'publish', {
        params: { topic },
        query: { topicId },
        headers: { 'content-type': BINARY_TYPE, 'idempotency-key': idempotencyKey },
        body: encodePublishRequest(hosted),
      }),
    );
    await settleAll(posts);
  }

  /** By queue. A broker that is down or hangs leaves its queues out, so that the others go on, unless all do. */
  async reachableHeads(topic: Topic): Promise<Map<number, number>> {
    const all = [...new Set(topic.placement)];
    const prompt = all.filter((broker) => !this.#lagging.has(broker));
    const heads = new Map<number, number>();
    const asked = new Map(
      (prompt.length > 0 ? prompt : all).map((broker) => [
        broker,
        this.seek({ ...topic, placement: [broker] }, 'latest'),
      ]),
    );
    await Promise.any(asked.values()).catch(() => Promise.race(asked.values()));

    const patience = new AbortController();
    const late = this.#runtime.sleep(PATIENCE_MS, patience.signal).catch(() => {});
    const waits = Array.from(asked, async ([broker, question]) => {
      const ended = question.catch((): Offsets[] => []);
      const answer = await Promise.race([ended, late]);
      for (const { queue, next } of answer ?? []) heads.set(queue, next);
      if (answer) return;
      this.#lagging.add(broker);
      void ended.then(() => this.#lagging.delete(broker));
    });
    await Promise.all(waits);
    patience.abort();
    return heads;
  }

  /** The default broker passes on what is not its own. */
  async callDefault<O extends OperationOf<'broker'>>(operation: O, input: Input<O>): Promise<Reply<O>> {
    return callFunction(this.#invoke, await this.#functionOf(DEFAULTS.broker), operation, input);
  }

  async noticeFilter({ topic, topicId, placement }: Topic): Promise<void> {
    const input = { params: { topic }, query: { topicId } };
    await settleAll(
      [...new Set(placement)].map(async (broker) =>
        callFunction(this.#invoke, await this.#functionOf(broker), 'noticeFilter', input),
      ),
    );
  }
}
