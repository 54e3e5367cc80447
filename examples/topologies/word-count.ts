// Counts the words of each line in the topic `lines`, and publishes every new count to the topic `word-counts`.
import { bolt, spout, stream } from 'contrail-mq/topology';

const words = stream<{ word: string }>(['word']);
const counts = stream<{ word: string; count: number }>(['word', 'count'], { topic: 'word-counts', key: 'word' });

export const split = spout({ topic: 'lines', codec: 'text', streams: { words } }, ({ body }, { emit }) => {
  for (const word of body.toLowerCase().match(/\p{L}+/gu) ?? []) emit('words', { word });
});

export const count = bolt(
  { inputs: [words.by('word')], streams: { counts }, parallelism: 2 },
  ({ values: { word } }, { state, emit }) => {
    const count = (state.get<number>() ?? 0) + 1;
    state.set(count);
    emit('counts', { word, count });
  },
);
