import { expect, onTestFinished } from 'vitest';
import { startCli } from './cli.ts';

/** Runs `contrail console` until the test ends. */
export async function startConsole(endpoint, port = '0') {
  const command = startCli(['console', '--port', port, '--endpoint', endpoint]);
  const stop = async () => {
    command.interrupt();
    expect((await command.done).code).toBe(0);
  };
  onTestFinished(stop);
  await expect.poll(() => command.printed().stdout).toContain('\n');
  const { href: url, origin, searchParams } = new URL(command.printed().stdout);
  return { url, origin, stop, token: searchParams.get('token') };
}
