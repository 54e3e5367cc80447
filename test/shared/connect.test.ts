import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeAssignment, decodeMetadata, encodeAssignment, encodeMetadata } from '../../shared/connect/index.ts';
import { anyText, fc } from '../support/properties.ts';

const CODECS = {
  metadata: { encode: encodeMetadata, decode: decodeMetadata },
  assignment: { encode: encodeAssignment, decode: decodeAssignment },
};
const invalid = (message = '') =>
  expect.objectContaining({
    name: 'ContrailError',
    code: 'INVALID_ARGUMENT',
    message: expect.stringContaining(message),
  });
const fromHex = (hex) => Buffer.from(hex.replaceAll(' ', ''), 'hex');

describe("the vectors from Kafka's classes", () => {
  const vectors = readFileSync(new URL('../fixtures/connect-protocol.jsonl', import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line, (key, value) => (key === 'offset' ? BigInt(value) : value)));

  test('are all here', () => expect(vectors).toHaveLength(150));

  test.each(vectors)('$id', ({ kind, op, version, value, hex, error }) => {
    const bytes = hex === null ? null : fromHex(hex);
    const [input, output] = op === 'encode' ? [value, bytes] : [bytes, value];
    const run = () => CODECS[kind][op](input, version);
    if (error) expect(run).toThrow(invalid());
    else expect(run()).toStrictEqual(output);
  });
});

test.each([
  ['connectors', decodeAssignment, '0001 0000 0000 0000 0000000000000000 7fffffff 0000 00000000'],
  ['tasks', decodeAssignment, '0001 0000 0000 0000 0000000000000000 00000001 0000 7fffffff 00000001'],
  ['allocated bytes', decodeMetadata, '0001 0000 0000000000000000 7fffffff 0001'],
])('two billion declared %s allocate nothing', (_, decode, hex) => {
  const used = () => process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
  const before = used();
  expect(() => decode(fromHex(hex), 1)).toThrow(invalid('ends early'));
  expect(used() - before).toBeLessThan(10_000_000);
});

const plain = { error: 0, leader: 'L', leaderUrl: 'u', offset: 7n, connectors: [], tasks: [] };

test.each([
  [{ offset: 7 }, 'offset must be a signed bigint'],
  [{ offset: 2n ** 63n }, 'offset must be a signed bigint'],
  [{ error: 32_768 }, 'error must be a signed integer of 16 bits'],
  [{ delay: 0.5 }, 'delay must be a signed integer of 32 bits'],
  [{ tasks: [null] }, 'a task must be an object'],
  [{ revokedTasks: [{ connector: 'a', task: '1' }] }, "a task's number must be"],
  [{ connectors: [1] }, "a connector's name must be a string"],
])('an assignment with %o is refused by the name of the field', (fields, message) => {
  expect(() => encodeAssignment({ ...plain, ...fields } as never, 1)).toThrow(invalid(message));
});

test.each(Object.entries(CODECS))('the codec of %s refuses an unknown version and a wrong type', (_, codec) => {
  for (const run of Object.values(codec)) {
    expect(() => run(null as never, 3)).toThrow(invalid('version must be 0, 1 or 2'));
    expect(() => run('0001' as never, 1)).toThrow(invalid('must be a'));
  }
});

describe('for any message', () => {
  const text = anyText(6);
  const offset = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
  const version = fc.constantFrom(0, 1, 2);
  // Decoding gives tasks grouped by connector, so only work that is grouped comes back as it was.
  const work = fc
    .uniqueArray(fc.tuple(text, fc.array(fc.integer().filter((id) => id !== -1))), { selector: ([name]) => name })
    .map((entries) => ({
      connectors: entries.map(([connector]) => connector),
      tasks: entries.flatMap(([connector, ids]) => ids.map((task) => ({ connector, task }))),
    }));
  const assignment = fc
    .tuple(fc.integer({ min: -32_768, max: 32_767 }), text, text, offset, work, work, fc.integer())
    .map(([error, leader, leaderUrl, offset, assigned, revoked, delay]) => {
      const base = { error, leader, leaderUrl, offset, ...assigned };
      return { base, full: { ...base, revokedConnectors: revoked.connectors, revokedTasks: revoked.tasks, delay } };
    });

  test('decoding undoes encoding, and either reader takes the bytes of any version', () => {
    fc.assert(
      fc.property(assignment, text, version, ({ base, full }, url, version) => {
        const bytes = encodeAssignment(full, version);
        const kept = version > 0 ? full : { ...base, revokedConnectors: [], revokedTasks: [], delay: 0 };
        expect(decodeAssignment(bytes, 0)).toEqual(base);
        expect(decodeAssignment(new Uint8Array(bytes), 2)).toEqual({ ...kept, version });

        const head = { url, offset: base.offset };
        const metadata = encodeMetadata({ ...head, assignment: full }, version);
        expect(decodeMetadata(metadata, 0)).toEqual(head);
        expect(decodeMetadata(metadata, 1)).toEqual({ ...head, assignment: version > 0 ? { ...full, version } : null });
      }),
    );
  });

  test('damaged bytes decode or fail as INVALID_ARGUMENT', () => {
    fc.assert(
      fc.property(assignment, version, fc.nat(), fc.nat(255), fc.nat(), ({ full }, version, at, byte, end) => {
        for (const [decode, bytes] of [
          [decodeAssignment, encodeAssignment(full, 2)],
          [decodeMetadata, encodeMetadata({ url: '', offset: 0n, assignment: full }, 2)],
        ] as const) {
          bytes[at % bytes.length] = byte;
          try {
            decode(bytes.subarray(0, end % (2 * bytes.length)), version);
          } catch (error) {
            expect(error).toEqual(invalid());
          }
        }
      }),
      { numRuns: 500 },
    );
  });
});
