import ms from 'ms';
import type { GroupDescription, MessageFate, PendingMessage, QueueProgress, SeekResult } from './api/group-models.ts';
import { counted } from './text.ts';
import { MINUTE_MS } from './time.ts';

/** A message that has waited or run for less than this is ordinary traffic. */
export const PATIENCE_MS = MINUTE_MS;

/** `stuck`: messages wait and will go on waiting. `warning`: they are late, or held on purpose. */
export type Severity = 'stuck' | 'warning' | 'fine';

/** One reason why a group has not finished its messages. */
export interface Finding {
  severity: Severity;
  text: string;
  blocking?: PendingMessage;
}

export const FATES: Record<MessageFate['state'], string> = {
  delayed: 'not yet due',
  waiting: 'waiting to start',
  running: 'running',
  retrying: 'waiting for a retry',
  dead: 'a dead letter',
  finished: 'finished',
  filtered: 'left out by the filter',
  unevaluable: 'left out, because the filter needs a number where it has other text',
  'before-start': 'from before the start of the group',
};

export function findingsOf(group: GroupDescription): Finding[] {
  const findings = [...absences(group), ...group.queues.flatMap(obstacles)];
  if (group.lagMs < PATIENCE_MS || findings.some(({ severity }) => severity !== 'fine')) return findings;
  return [
    { severity: 'warning', text: `The group is ${ms(group.lagMs)} behind, and no message is failing` },
    ...findings,
  ];
}

function absences({ paused, lag, lagMs, members, target, queues }: GroupDescription): Finding[] {
  if (paused) return [{ severity: 'warning', text: `The group is paused, with ${counted(lag, 'message')} waiting` }];
  // A receiver over HTTP shows only while it holds a lease.
  const consumed = members.length > 0 || target || queues.some(({ blocking }) => blocking?.state === 'running');
  if (consumed || lagMs < PATIENCE_MS) return [];
  const text = `No member, function or receiver is consuming the group, with ${counted(lag, 'message')} waiting`;
  return [{ severity: 'stuck', text }];
}

function obstacles({ queue, blocking, full, pending, reservedFor, lag }: QueueProgress): Finding[] {
  const findings = blocking ? [blockage(blocking)] : [];
  if (full) {
    const text = `Queue ${queue} is full: it starts no new message until one of its ${pending} pending ones ends`;
    findings.push({ severity: 'stuck', text });
  }
  if (reservedFor !== undefined && lag > 0) {
    findings.push({ severity: 'warning', text: `Queue ${queue} is kept for instance ${reservedFor}, which is absent` });
  }
  return findings;
}

function blockage(blocking: PendingMessage): Finding {
  const { queue, key, attempts, runningMs = 0 } = blocking;
  if (attempts === 0) {
    const severity = runningMs < PATIENCE_MS ? 'fine' : 'stuck';
    return { severity, text: `A handler in queue ${queue} has not returned`, blocking };
  }
  return key === undefined
    ? { severity: 'warning', text: `A message in queue ${queue} is failing, and the others pass it`, blocking }
    : { severity: 'stuck', text: `A failing message in queue ${queue} holds up its key`, blocking };
}

/** Where a pending message stands. `timeText` words an ISO time for the reader. */
export function progressText(message: PendingMessage, timeText: (time: string) => string = String): string {
  const { state, attempts, waiting, runningMs = 0, retryAt } = message;
  const states = {
    running: `running for ${ms(runningMs)}`,
    retrying: retryAt && `next retry at ${timeText(retryAt)}`,
    waiting: FATES.waiting,
    dead: 'becoming a dead letter',
  };
  const behind = waiting > 0 ? `, ${waiting} waiting behind it` : '';
  return `${counted(attempts, 'failed attempt')}, ${states[state]}${behind}`;
}

export function seekEffect({ queues }: SeekResult): string {
  const repeated = queues.reduce((sum, { from, to }) => sum + Math.max(from - to, 0), 0);
  const skipped = queues.reduce((sum, { from, to }) => sum + Math.max(to - from, 0), 0);
  return `It goes back over ${counted(repeated, 'message')}, skips ${skipped}, and drops its retries.`;
}
