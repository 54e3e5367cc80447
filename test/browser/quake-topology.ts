// Has a fork, an edge that skips a column, and a bolt that fails on one network.
import { bolt, spout, stream } from 'contrail-mq/topology';

const quakes = stream(['net', 'mag']);
const strong = stream(['net', 'mag']);
const alerts = stream(['net', 'mag'], { topic: 'alerts', key: 'net' });

export const feed = spout({ topic: 'quakes', streams: { quakes } }, ({ body: { properties } }, { emit }) => {
  emit('quakes', { net: properties.net, mag: properties.mag });
});

export const sift = bolt({ inputs: [quakes.shuffle()], streams: { strong } }, ({ values }, { emit }) => {
  if (values.mag >= 4.5) emit('strong', values);
});

export const warn = bolt({ inputs: [strong.by('net'), quakes.by('net')], streams: { alerts } }, ({ values }) => {
  if (values.net === 'mb') throw new Error('<b>No siren</b> in network mb');
});
