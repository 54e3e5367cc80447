import { randomUUID } from 'node:crypto';
import type { LedgerState, Tenure } from '../../shared/api/group-models.ts';
import { settleAll } from '../../shared/settle.ts';
import { type Database, Table, type Tagged } from '../platform/database.ts';
import { sortable } from '../platform/sortable.ts';
import type { TaskRecord } from '../topologies/task-record.ts';
import { type ProgressKey, partOf } from './keys.ts';
import type { Group } from './records.ts';

export interface LedgerRecord extends ProgressKey, Tagged, Tenure {
  /** The member that last claimed it. */
  owner?: string | undefined;
  released?: boolean | undefined;
  ledger: LedgerState;
  /** Only in one that was last written with no owner. */
  editedAt?: number | undefined;
  /** Only in a group that runs a part of a topology. */
  task?: TaskRecord | undefined;
}

/** Which ledger: a queue's, in a broadcast group a seat's, and in a stream's group that of the task's shard. */
export interface LedgerName {
  queue: number;
  seat?: string | undefined;
}

export function ledgerKey(group: Group, { queue, seat = '' }: LedgerName): { part: string; name: string } {
  return { part: partOf(group, 'ledgers'), name: group.stream?.shards[queue] ?? `${seat}#${sortable(queue, 3)}` };
}

export function newLedger(group: Group, next: number, redrivenNext = 0): LedgerState {
  const counts = { expired: 0, matched: 0, filtered: 0, unevaluable: 0 };
  return {
    log: { next, pending: [], ...counts },
    redriven: { next: redrivenNext, pending: [], ...counts },
    order: group.orders.at(-1)?.number ?? 0,
    deaths: 0,
  };
}

/** The ledger as it stands after the group's latest seek, which leaves redriven messages alone. */
export function currentLedger(
  group: Group,
  queue: number,
  record: Pick<LedgerRecord, 'generation' | 'ledger'> | undefined,
): LedgerState {
  if (record && record.generation >= group.generation) return record.ledger;
  const fresh = newLedger(group, group.start[queue] ?? 0);
  return { ...fresh, redriven: record?.ledger.redriven ?? fresh.redriven };
}

export class Ledgers {
  readonly #table: Table<LedgerRecord>;

  constructor(database: Database) {
    this.#table = new Table(database, 'progress');
  }

  get(group: Group, name: LedgerName): Promise<LedgerRecord | undefined> {
    return this.#table.get(ledgerKey(group, name));
  }

  /** Reads all of a group's ledgers, and gives the way to look one up. */
  async load(group: Group): Promise<(name: LedgerName) => LedgerRecord | undefined> {
    const records = new Map((await this.#all(group, '')).map((record) => [record.name, record]));
    return (name) => records.get(ledgerKey(group, name).name);
  }

  /** Undefined if the record is no longer the one `seen`. */
  swap(seen: LedgerRecord | undefined, next: LedgerRecord): Promise<LedgerRecord | undefined> {
    return this.#table.swap(seen, next);
  }

  /** An owner's write. False if the ledger has another owner by now, or a later write of this one. */
  commit(record: LedgerRecord): Promise<boolean> {
    return this.#table.put(
      { ...record, etag: randomUUID() },
      {
        when: '#owner = :owner AND epoch = :epoch AND generation = :generation AND #sequence <= :sequence',
        values: { ...record },
      },
    );
  }

  /** Those of one seat, or all. */
  async delete(group: Group, seat?: string): Promise<void> {
    const records = await this.#all(group, seat === undefined ? '' : `${seat}#`);
    await settleAll(records.map(({ part, name }) => this.#table.delete({ part, name })));
  }

  #all(group: Group, prefix: string): Promise<LedgerRecord[]> {
    const where = `#part = :part${prefix ? ' AND begins_with(#name, :prefix)' : ''}`;
    return this.#table.query(where, { part: partOf(group, 'ledgers'), prefix });
  }
}
