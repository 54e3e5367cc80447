// Follows the topic `quakes`, and publishes to `strongest` each earthquake that beats all before it in its network.
import { bolt, type Message, spout, stream } from 'contrail-mq/topology';

interface Feature {
  id: string;
  properties: { net: string; mag: number; place: string };
}

interface Quake {
  id: string;
  net: string;
  mag: number;
  place: string;
}

const quakes = stream<Quake>(['id', 'net', 'mag', 'place']);
const records = stream<Quake>(['id', 'net', 'mag', 'place'], { topic: 'strongest', key: 'net' });

export const feed = spout({ topic: 'quakes', streams: { quakes } }, ({ body }: Message<Feature>, { emit }) => {
  const { net, mag, place } = body.properties;
  emit('quakes', { id: body.id, net, mag, place });
});

export const strongest = bolt(
  { inputs: [quakes.by('net')], streams: { records }, parallelism: 2 },
  ({ values: quake }, { state, emit }) => {
    if (quake.mag <= (state.get<number>() ?? -Infinity)) return;
    state.set(quake.mag);
    emit('records', quake);
  },
);
