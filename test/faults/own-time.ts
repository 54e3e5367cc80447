import { syncBuiltinESMExports } from 'node:module';
import { install } from '@sinonjs/fake-timers';

const STEP_MS = 2;

/**
 * Stops this process's clocks and timers while it waits for a processor. On a busy machine, heartbeats and polls would
 * otherwise crowd out the work, and leases would run out for no fault. This way a run only takes longer.
 */
export function keepOwnTime() {
  const [realInterval, { nodeTiming }] = [setInterval, performance];
  const read = () => {
    const { user, system } = process.cpuUsage();
    return { wall: process.uptime() * 1000, own: (user + system) / 1000 + nodeTiming.idleTime };
  };
  let last = read();
  const clock = install({
    now: Date.now(),
    toFake: ['Date', 'performance', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
    shouldClearNativeTimers: true,
  });
  syncBuiltinESMExports();
  realInterval(() => {
    const now = read();
    clock.tick(Math.min(now.wall - last.wall, now.own - last.own));
    last = now;
  }, STEP_MS).unref();
}
