export type PrefetchEvent =
  /** The source has pinned the start position. */
  | { type: 'opened' }
  /** A call failed and will be made again. `failures` counts those since the last successful fetch. */
  | { type: 'fetch-failed'; error: unknown; failures: number }
  /** Follows the `fetch-failed` of a call that was throttled. */
  | { type: 'throttled'; error: unknown; failures: number }
  /** A fetch succeeded after `failures` failures. */
  | { type: 'recovered'; failures: number }
  /** The position was renewed because of `error`, such as an expired iterator. */
  | { type: 'renewed'; error: unknown }
  /** An ack did not name the batch in flight. */
  | { type: 'ack-ignored'; batchId: string }
  | { type: 'ack-late'; batchId: string; afterMs: number };

export interface FetchMetrics {
  /** Successful fetches. */
  fetches: number;
  /** Failures that were retried, throttles included. */
  failures: number;
  throttles: number;
  renewals: number;
  /** As of the latest fetch. */
  lagMs: number | undefined;
}

export interface PrefetchMetrics extends FetchMetrics {
  /** Fetched and not yet acknowledged. */
  queued: { batches: number; records: number; bytes: number };
  demand: number;
}
