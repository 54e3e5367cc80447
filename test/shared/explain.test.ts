import { expect, test } from 'vitest';
import { findingsOf, PATIENCE_MS } from '../../shared/explain.ts';

const late = { lag: 3, lagMs: PATIENCE_MS };
const inQueue = (queue) => ({ queues: [{ queue: 0, lag: 3, ...queue }] });
const blockedBy = (message) => inQueue({ blocking: { queue: 0, attempts: 0, state: 'running', ...message } });

test.each([
  ['has nothing to do', { members: [] }, []],
  ['has fresh messages and no consumer', { members: [], lag: 3, lagMs: 10 }, []],
  ['has old messages and no consumer', { members: [], ...late }, [['stuck', 'No member']]],
  ['is behind', late, [['warning', '1m behind']]],
  ['is behind with a function', { members: [], target: {}, ...late }, [['warning', '1m behind']]],
  ['is behind with a receiver', { members: [], ...late, ...blockedBy({}) }, [['warning', '1m behind']]],
  ['is paused', { members: [], paused: true, ...late }, [['warning', 'paused']]],
  ['runs a handler', blockedBy({ runningMs: 10 }), []],
  ['runs a handler for long', blockedBy({ runningMs: PATIENCE_MS }), [['stuck', 'has not returned']]],
  ['fails a keyed message', blockedBy({ attempts: 1, key: 'k' }), [['stuck', 'holds up its key']]],
  ['fails an unkeyed message', blockedBy({ attempts: 1 }), [['warning', 'the others pass it']]],
  ['has a full queue', inQueue({ full: true, pending: 900 }), [['stuck', 'is full']]],
  ['keeps a queue for an instance', inQueue({ reservedFor: 'a' }), [['warning', 'kept for instance a']]],
])('a group that %s', (_name, group, expected) => {
  const findings = findingsOf({ lag: 0, lagMs: 0, members: [{}], queues: [], ...group });
  expect(findings.filter(({ severity }) => severity !== 'fine').map(({ severity, text }) => [severity, text])).toEqual(
    expected.map(([severity, text]) => [severity, expect.stringContaining(text)]),
  );
});
