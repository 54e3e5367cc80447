import { expect, onTestFinished } from 'vitest';
import { startCli } from './cli.ts';

/** Runs `contrail console` until the test ends. */
export async function startConsole(endpoint) {
  const command = startCli(['console', '--port', '0', '--endpoint', endpoint]);
  onTestFinished(async () => {
    command.interrupt();
    expect((await command.done).code).toBe(0);
  });
  await expect.poll(() => command.printed().stdout).toContain('\n');
  const { href: url, origin, searchParams } = new URL(command.printed().stdout);
  return { url, origin, token: searchParams.get('token') };
}
