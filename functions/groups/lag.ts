import type { LedgerState, Progress, QueueProgress } from '../../shared/api/group-models.ts';
import { laneKey } from '../../shared/ledger/lane-key.ts';
import type { Offsets } from './brokers.ts';
import type { Group } from './records.ts';
import { type GroupStore, readTrack } from './store.ts';

/** How far to look for the oldest message of a key whose entry says only where to start. */
const SEARCH_MESSAGES = 1000;

export function lowestUnfinished({ next, pending }: Progress): number {
  return Math.min(next, ...pending.map(({ at }) => at));
}

export function isUnfinished({ next, pending }: Progress, offset: number, key: string | undefined): boolean {
  const lane = key === undefined ? undefined : laneKey(key);
  return (
    offset >= next ||
    pending.some((entry) => entry.key === lane && (lane === undefined ? entry.at === offset : entry.at <= offset))
  );
}

export async function lagOf(
  store: GroupStore,
  group: Group,
  { log, redriven }: LedgerState,
  { queue, offset: earliest, next }: Offsets,
): Promise<Pick<QueueProgress, 'offset' | 'lag' | 'lagMs' | 'expired'>> {
  const countOf = (entries: Progress['pending']): number => entries.reduce((sum, { count }) => sum + count, 0);
  const gone = countOf(log.pending.filter(({ at, count }) => log.next <= earliest || (count === 1 && at < earliest)));
  const inLog = Math.max(next - Math.max(log.next, earliest), 0) + countOf(log.pending) - gone;
  const inRedrives = (group.redriven[queue] ?? 0) - redriven.next + countOf(redriven.pending);
  const offset = Math.max(lowestUnfinished(log), earliest);

  const now = store.runtime.now();
  const since = [now];
  if (inRedrives > 0)
    since.push((await store.redrives.at(group, queue, lowestUnfinished(redriven)))?.redrivenAt ?? now);
  if (inLog > 0) {
    const isExact = offset >= log.next || log.pending.some(({ at, id }) => at === offset && id !== undefined);
    const { items } = await readTrack(store, { group, queue, track: 'log' }, offset, isExact ? 1 : SEARCH_MESSAGES);
    const oldest = items.find(({ at, message }) => isUnfinished(log, at, message.key)) ?? items.at(-1);
    since.push(oldest?.message.storedAt.getTime() ?? now);
  }
  return {
    offset,
    lag: inLog + inRedrives,
    lagMs: now - Math.min(...since),
    expired: log.expired + redriven.expired + gone + Math.max(earliest - log.next, 0),
  };
}
