import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { listenOnLoopback } from '../../local/loopback-server.ts';
import { offlineEnv } from '../support/offline.ts';

/** Runs a server in a process of its own, on a temporary folder, until its output shows its loopback address. */
async function startServer(command, argumentsFor, addressPattern) {
  const folder = await mkdtemp(join(tmpdir(), 'contrail-bench-'));
  const env = { ...process.env, ...offlineEnv, PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn(command, argumentsFor(folder), { env });
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill();
    await exited.catch(() => {});
    await rm(folder, { recursive: true });
  };
  try {
    const address = await new Promise((resolve, reject) => {
      let output = '';
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (data) => {
          output += data;
          const found = addressPattern.exec(output);
          if (found) resolve(found[1]);
        });
      }
      exited.then(
        () => reject(new Error(`${command} ended: ${output}`)),
        () => reject(new Error(`Cannot run ${command}. On Debian: apt-get install ${command}`)),
      );
    });
    return { address, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export const startContrail = (...flags) =>
  startServer(
    'node',
    (folder) => ['dist/cli/main.js', 'dev', '--port', '0', '--data', folder, ...flags],
    /(http:\S+)\n/,
  );

export const startNats = () =>
  startServer(
    'nats-server',
    (folder) => ['--jetstream', '--store_dir', folder, '--addr', '127.0.0.1', '--port', '-1'],
    /client connections on (\S+)\n/,
  );

export async function startRedis() {
  // Redis cannot choose a free port itself.
  const probe = await listenOnLoopback(0, () => {});
  await probe.close();
  const { port } = new URL(probe.endpoint);
  const { stop } = await startServer(
    'redis-server',
    (folder) => ['--bind', '127.0.0.1', '--port', port, '--dir', folder, '--appendonly', 'yes', '--save', ''],
    /(Ready) to accept/,
  );
  return { address: `redis://127.0.0.1:${port}`, stop };
}

export const startKinesalite = () =>
  startServer('node', (folder) => ['test/bench/kinesalite.mjs', folder], /(http:\S+)\n/);

/** Runs a script of this folder in a process of its own, and gives the JSON that it prints. */
export async function runScript(name, ...args) {
  const script = fileURLToPath(new URL(name, import.meta.url));
  const env = { ...process.env, ...offlineEnv };
  const { stdout } = await promisify(execFile)('node', ['--import', 'tsx', script, ...args.map(String)], { env });
  return JSON.parse(stdout);
}
