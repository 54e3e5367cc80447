import fc from 'fast-check';
import { expect, test } from 'vitest';
import { layOut } from '../../console/data/layers.ts';

test('every edge goes right a column at a time, and nothing shares a cell', () => {
  const nodes = [...'abcdefgh'];
  fc.assert(
    fc.property(fc.array(fc.subarray(nodes, { minLength: 2, maxLength: 2 })), (pairs) => {
      const { cells, routes } = layOut(
        nodes.toReversed(),
        pairs.map(([from, to]) => ({ from, to })),
      );
      for (const [index, [from, to]] of pairs.entries()) {
        const route = routes[index];
        expect([route[0], route.at(-1)]).toEqual([cells.get(from), cells.get(to)]);
        expect(route.map(({ column }) => column - route[0].column)).toEqual([...route.keys()]);
      }
      const all = [...new Set([...cells.values(), ...routes.flat()])];
      expect(new Set(all.map(({ column, row }) => `${column} ${row}`)).size).toBe(all.length);
    }),
  );
});

test('two chains do not cross', () => {
  const { cells } = layOut(
    [...'abyx'],
    [
      { from: 'a', to: 'x' },
      { from: 'b', to: 'y' },
    ],
  );
  expect([cells.get('x').row, cells.get('y').row]).toEqual([cells.get('a').row, cells.get('b').row]);
});

test('only the edges that close a cycle go back', () => {
  const { routes } = layOut(
    [...'sba'],
    ['sa', 'ab', 'ba', 'bb'].map(([from, to]) => ({ from, to })),
  );
  expect(routes.map((route) => route.map(({ column }) => column).join())).toEqual(['0,1', '1,2', '2,1', '2,2']);
});
