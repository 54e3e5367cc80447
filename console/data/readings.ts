import type { GroupDescription } from '../../shared/api/group-models.ts';
import type { BrokerInfo, TopicDescription, TransactionInfo } from '../../shared/api/models.ts';
import type { Series } from './series.ts';

export interface TopicReading {
  topic: TopicDescription;
  published: Series;
}

export interface GroupReading {
  group: GroupDescription;
  lag: Series;
}

export interface Snapshot {
  brokers: BrokerInfo[];
  topics: TopicReading[];
  groups: GroupReading[];
  undecided: { topic: string; transactions: TransactionInfo[] }[];
  failures: { what: string; error: Error }[];
  rate: Series;
  lag: Series;
  /** Whether everything has been looked at once. */
  whole: boolean;
  /** Whether all of it could also be read. Until then, no news is not good news. */
  sure: boolean;
}

/** Readings by name. Those that a whole pass has not renewed are of things that are gone. */
export class Readings<T> extends Map<string, T> {
  readonly #renewed = new Set<string>();

  renew(name: string, reading: T): void {
    this.#renewed.add(name);
    this.set(name, reading);
  }

  endPass(): void {
    for (const name of this.keys()) if (!this.#renewed.has(name)) this.delete(name);
    this.#renewed.clear();
  }

  get sorted(): T[] {
    return [...this].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, reading]) => reading);
  }
}
