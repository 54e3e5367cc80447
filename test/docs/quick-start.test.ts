import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { linesOf, scratchFolder, useCli } from '../support/cli.ts';
import { ROOT, readPage } from './pages.ts';

const cli = useCli();
const { samples } = readPage('README.md');
const sampleWith = (text) => samples.find(({ code }) => code.includes(text)).code;

/** Runs shell lines in a folder that stands for a clone, against this file's broker in place of port 7700. */
async function shell(lines, files = {}) {
  const { endpoint } = cli.broker();
  const folder = scratchFolder();
  const modules = join(folder, 'node_modules');
  mkdirSync(join(modules, '.bin'), { recursive: true });
  for (const [target, link] of [
    ['', 'node_modules/contrail-mq'],
    ['dist/cli/main.js', 'node_modules/.bin/contrail'],
    ['node_modules/.bin/tsx', 'node_modules/.bin/tsx'],
    ['package.json', 'package.json'],
    ['dist', 'dist'],
    ['test', 'test'],
  ]) {
    symlinkSync(join(ROOT, target), join(folder, link));
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const env = {
    ...process.env,
    CONTRAIL_ENDPOINT: endpoint,
    PATH: join(modules, '.bin') + delimiter + process.env.PATH,
  };
  // The real npx would ask the registry for a command that it does not find.
  const script = `npx() { "$@"; }\n${lines.replaceAll('http://127.0.0.1:7700', endpoint)}`;
  const { stdout } = await promisify(execFile)('bash', ['-euo', 'pipefail', '-c', script], { cwd: folder, env });
  return stdout;
}

test("the quick start's commands publish the earthquakes, and read, consume and fetch some", async () => {
  const printed = linesOf(`${await shell(sampleWith('topic create'))}\n`);
  expect(printed).toContain('Published 1707 messages to quakes');
  expect(printed.filter((line) => / key=\w+ .*"type":"Feature"/.test(line))).toHaveLength(6);
  expect(JSON.parse(printed.at(-1)).messages).toHaveLength(1);
});

test("the quick start's program handles its message and ends", async () => {
  expect(await shell('npx tsx hello.ts', { 'hello.ts': sampleWith('createClient') })).toBe(
    'customer-7 { amount: 12 }\n',
  );
});

test('a planted fault in any line fails the run', async () => {
  await expect(shell('npx contrail read misspelt\ntrue')).rejects.toThrow(/misspelt/);
});
