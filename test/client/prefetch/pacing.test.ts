import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { kinesisPacing } from '../../../client/prefetch/pacing.ts';
import { FakeClock, gapsOf } from './fake-clock.ts';
import { collect, drain, rig, started, upTo } from './rig.ts';

const behind = { outcome: 'fetched', count: 5, behind: true };
const throttled = { outcome: 'throttled' };

describe('a publisher', () => {
  it.each([
    [0, 200],
    [150, 200],
    [250, 250],
  ])('calls at once, and paces calls of %d ms from their start', async (callMs, gapMs) => {
    const clock = new FakeClock();
    const startMs = clock.now();
    const { calls } = await started({ clock, pacing: () => 200, reply: () => clock.sleep(callMs) });
    await clock.advance(1000);
    expect(calls.map(({ atMs }) => atMs - startMs)).toEqual(upTo(4).map((i) => i * gapMs));
  });

  it.each(['during the call', 'after it'])('waits one gap when the clock is set back %s', async (when) => {
    const setBack = () => {
      clock.nowMs -= 3_600_000;
    };
    const { publisher, clock } = rig({ pacing: () => 200, reply: () => when === 'during the call' && setBack() });
    publisher.start(0);
    collect(publisher, () => when === 'after it' && setBack()).request(1);
    await setImmediate();
    expect([...clock.sleepers].map(({ atMs }) => atMs - clock.now())).toEqual([200]);
  });

  it('tells a custom policy what the last call found', async () => {
    const pacing = vi.fn(() => 1000);
    await started({ pacing, reply: () => ({ count: 9, lagMs: 40 }) });
    expect(pacing.mock.calls).toEqual([[{ outcome: 'fetched', count: 9, behind: true, lagMs: 40 }, 0]]);
  });

  it('lets a custom policy slow down near the tip', async () => {
    const pacing = ({ lagMs }) => (lagMs < 1000 ? 3000 : 200);
    const { clock, calls } = await started({ pacing, reply: ({ call }) => ({ lagMs: call < 3 ? 5000 : 10 }) });
    await clock.advance(10_000);
    expect(gapsOf(calls.map(({ atMs }) => atMs))).toEqual([200, 200, 3000]);
  });

  it('keeps within five calls a second when every call fails', async () => {
    const { clock, calls } = await started({ pacing: undefined, reply: () => Promise.reject(new Error('down')) });
    await clock.advance(1500);
    expect(gapsOf(calls.map(({ atMs }) => atMs))).toEqual([209, 209, 209, 400]);
  });

  it('keeps within five calls a second by default', async () => {
    const { publisher, clock, calls } = await started({ pacing: undefined });
    drain(publisher);
    await clock.advance(5000);
    expect(new Set(gapsOf(calls.map(({ atMs }) => atMs)))).toEqual(new Set([209]));
  });
});

describe('kinesisPacing', () => {
  it('idles only after a call that found nothing at the tip', () => {
    const pacing = kinesisPacing();
    const gapAfter = (count, behind) => pacing({ outcome: 'fetched', count, behind }, 0.5);
    expect([gapAfter(0, false), gapAfter(1, false), gapAfter(0, true)]).toEqual([1000, 209, 209]);
  });

  it('never idles for less than the shard allows', () => {
    expect(kinesisPacing({ idleMs: 0 })({ outcome: 'fetched', count: 0, behind: false }, 0)).toBe(209);
    expect(() => kinesisPacing({ idleMs: -1 })).toThrow('idleMs must be a whole number');
  });

  it('tries a throttled call again soon, with jitter, and slows those after it down to a floor', () => {
    const pacing = kinesisPacing();
    expect([pacing(throttled, 0), pacing(throttled, 0.5), pacing(behind, 0)]).toEqual([209, 313, 422]);
    for (const _ of upTo(20)) for (const call of [{ outcome: 'failed' }, throttled]) pacing(call, 0);
    expect(pacing(behind, 0)).toBe(2223);
  });

  it('slows down no more for a long block than for two throttles', () => {
    const pacing = kinesisPacing();
    for (const _ of upTo(20)) pacing(throttled, 0);
    expect(pacing(behind, 0)).toBe(422);
  });

  it('speeds up again in small steps', () => {
    const pacing = kinesisPacing();
    pacing(throttled, 0);
    const gaps = upTo(150).map(() => pacing(behind, 0));
    expect(gapsOf(gaps).every((change) => change <= 0 && change > -10)).toBe(true);
    expect([gaps[0], gaps.at(-1)]).toEqual([297, 209]);
  });

  it("lets four readers share a shard's five calls with few throttles, and starves none", async () => {
    const clock = new FakeClock();
    let seed = 1;
    clock.random = () => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed / 2_147_483_647;
    };
    const served = [];
    const reply = () => {
      if (served.at(-5) > clock.now() - 1000) throw new Error('throttled');
      served.push(clock.now());
    };
    const readers = [];
    for (const _ of upTo(4)) {
      const turns = [];
      const { publisher } = await started({
        clock,
        reply: () => reply() ?? void turns.push(clock.now()),
        pacing: undefined,
        source: { classify: () => 'throttled' },
      });
      drain(publisher);
      readers.push({ publisher, turns });
    }
    await clock.advance(300_000);
    for (const { publisher, turns } of readers) {
      const { fetches, throttles } = publisher.metrics();
      expect(Math.max(...gapsOf(turns))).toBeLessThan(3000);
      expect(fetches).toBeGreaterThan(200);
      expect(throttles).toBeLessThan(fetches / 5);
    }
  });
});
