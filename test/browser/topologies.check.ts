import { expect, test } from 'vitest';
import { QUAKES, startCli } from '../support/cli.ts';
import { startConsole } from '../support/console.ts';
import { useConsole } from './browser.ts';

const harness = useConsole();

test("a topology's graph runs left to right with its counts and errors, and leads to each component's group", async () => {
  const page = await harness.open('topologies', { base: (await startConsole(harness.endpoint)).url });
  await page.shows('No topologies');

  const mq = harness.client();
  const quakes = mq.topic('quakes', { codec: 'text' });
  await Promise.all([quakes.create({ queues: 1 }), mq.topic('alerts').create({ queues: 1 })]);
  await quakes.publishBatch(QUAKES.slice(0, 3).map((body) => ({ body })));
  const submit = ['topology', 'submit', 'test/browser/quake-topology.ts', '--endpoint', harness.endpoint];
  expect(await startCli(submit).done).toMatchObject({ code: 0 });
  await page.shows('quake-topology');
  await page.getByRole('link', { name: 'quake-topology' }).click();

  await page.shows('<b>No siren</b> in network mb', page.card('Latest errors'));
  const node = (name) => page.card('Graph').getByRole('link', { name, exact: true });
  await expect.poll(() => node('feed').textContent()).toContain('3 acked');
  const lefts = [];
  for (const name of ['quakes', 'feed', 'sift', 'warn', 'alerts']) lefts.push((await node(name).boundingBox()).x);
  expect(lefts).toEqual([...new Set(lefts)].sort((a, b) => a - b));

  await node('warn').click();
  await page.shows('<b>No siren</b> in network mb', page.card('Is it stuck?'));
  await page.getByRole('link', { name: 'Contrail' }).click();
  await page.shows('quake-topology › warn', page.card('Is anything stuck?'));
});
