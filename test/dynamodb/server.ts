import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { setTimeout } from 'node:timers/promises';

/** Always free, because the network is this run's own. */
const PORT = '8000';

export default async function startDynamoDbLocal(project) {
  const addresses = Object.values(networkInterfaces()).flat();
  if (addresses.some(({ internal }) => !internal)) {
    throw new Error(
      'DynamoDB Local listens on every interface. Use `npm run test:dynamodb`, which leaves it only loopback',
    );
  }
  // The first two suit a short run on few cores.
  const java = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Djava.library.path=DynamoDBLocal_lib'];
  const server = spawn(
    'java',
    [...java, '-jar', 'DynamoDBLocal.jar', '-inMemory', '-disableTelemetry', '-port', PORT],
    {
      cwd: process.env.DYNAMODB_LOCAL,
      stdio: ['ignore', 'ignore', 'inherit'],
    },
  );
  await once(server, 'spawn');
  const exited = once(server, 'exit');

  const endpoint = `http://127.0.0.1:${PORT}`;
  while (!(await fetch(endpoint).catch(() => undefined))) {
    if (await Promise.race([exited, setTimeout(100)])) throw new Error('DynamoDB Local ended before it listened');
  }
  project.provide('dynamoEndpoint', endpoint);
  return async () => {
    server.kill();
    await exited;
  };
}
