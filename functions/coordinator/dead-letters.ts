import type { Body, Query, Reply } from '../../shared/api/contracts.ts';
import { fitting } from '../../shared/fitting.ts';
import { escapedBytes, toJsonMessage } from '../../shared/json-form.ts';
import { LIMITS, REPLY_ROOM } from '../../shared/limits.ts';
import type { StoredMessage } from '../../shared/message.ts';
import { settleAll } from '../../shared/settle.ts';
import { toIsoTime } from '../../shared/time.ts';
import { openFrame } from '../../shared/wire/frame.ts';
import type { DeadLetter, Letter } from '../groups/letters.ts';
import { nudge } from '../groups/nudge.ts';
import type { Group } from '../groups/records.ts';
import type { Redrive } from '../groups/redrives.ts';
import type { GroupStore } from '../groups/store.ts';
import type { Listing } from '../platform/listing.ts';

/** How many letters one call looks at. */
const SCAN_LETTERS = 1000;
/** So many fit one item. */
const REDRIVE_LETTERS = 200;

type Selection = Body<'redrive'>;

async function select(store: GroupStore, group: Group, { id, key, cursor }: Selection): Promise<Listing<DeadLetter>> {
  const page = await store.letters.list(group, cursor, SCAN_LETTERS);
  return {
    ...page,
    items: page.items.filter((letter) => letter.id === (id ?? letter.id) && letter.key === (key ?? letter.key)),
  };
}

export async function listDeadLetters(
  store: GroupStore,
  group: Group,
  query: Query<'listDeadLetters'>,
): Promise<Reply<'listDeadLetters'>> {
  const { items, cursor } = await select(store, group, query);
  const opened = fitting(items.slice(0, query.max), ({ rawBytes }) => rawBytes, LIMITS.replyBytes).map(
    async (letter) => {
      const [message] = await openFrame(await store.letters.open(letter, 0), 0);
      const { attempts, error, deadAt } = letter;
      return { ...toJsonMessage(message as StoredMessage), attempts, error, deadAt: toIsoTime(deadAt) };
    },
  );
  const messages = fitting(await settleAll(opened), escapedBytes, REPLY_ROOM);
  return { messages, cursor: messages.length < items.length ? items[messages.length - 1]?.name : cursor };
}

export async function purge(store: GroupStore, group: Group, selection: Selection): Promise<Reply<'purge'>> {
  const { items, cursor } = await select(store, group, selection);
  await store.letters.remove(group, items);
  return { count: items.length, cursor };
}

export async function redrive(store: GroupStore, first: Group, selection: Selection): Promise<Reply<'redrive'>> {
  let group = first;
  const { items, cursor } = await select(store, group, selection);
  const queues = new Set(items.map(({ queue }) => queue));
  for (const queue of queues) {
    const letters = items.filter((letter) => letter.queue === queue);
    while (letters.length > 0) group = await redriveLetters(store, group, queue, letters.splice(0, REDRIVE_LETTERS));
  }
  await nudge(store, group);
  return { count: items.length, cursor };
}

/**
 * Three steps: append the letters to the queue's redrives, announce the new end, and remove the dead letters. Each
 * call first finishes the latest redrive, so one that is cut short neither loses a letter nor delivers it twice.
 */
async function redriveLetters(store: GroupStore, first: Group, queue: number, wanted: Letter[]): Promise<Group> {
  let group = first;
  let letters = wanted.map(({ id, offset, storedAt, payload, rawBytes, deadAt }) => {
    return { id, queue, offset, storedAt, payload, rawBytes, deadAt };
  });

  async function finish({ start, letters: redriven }: Redrive): Promise<void> {
    const end = start + redriven.length;
    group = await store.groups.change(group, (seen) =>
      (seen.redriven[queue] ?? 0) >= end ? seen : { ...seen, redriven: seen.redriven.with(queue, end) },
    );
    const done = letters.filter(({ id, deadAt }) =>
      redriven.some((other) => other.id === id && other.deadAt === deadAt),
    );
    await store.letters.remove(group, done);
    letters = letters.filter((letter) => !done.includes(letter));
  }

  const latest = await store.redrives.at(group, queue, group.redriven[queue] ?? 0);
  if (latest) await finish(latest);
  while (letters.length > 0)
    await finish(await store.redrives.append(group, queue, group.redriven[queue] ?? 0, letters));
  return group;
}
