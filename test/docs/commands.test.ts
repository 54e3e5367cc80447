import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { PAGES, pageOf, parsePage } from './pages.ts';
import { inertProgram } from './program.ts';

const program = await inertProgram();

const CALL = /(?:^|[|;&(])\s*(?:npx )?contrail (.*)/gm;
const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;
/** A sentence may name a command without its arguments. */
const FINE_IN_PROSE = ['commander.missingArgument', 'commander.missingMandatoryOptionValue', 'commander.help'];

/** The arguments of each call of `contrail`, up to a pipe, a redirection or a comment. */
function callsIn(shell) {
  return Array.from(shell.replaceAll('\\\n', ' ').matchAll(CALL), ([, rest]) => {
    const words = rest.match(WORD);
    const end = words.findIndex((word) => /^[|<>&;#]/.test(word));
    return words.slice(0, end === -1 ? undefined : end).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  });
}

function refusals(shell, excused = []) {
  return callsIn(shell).flatMap((args) => {
    try {
      program.parse(args, { from: 'user' });
      return [];
    } catch ({ code, exitCode, message }) {
      return exitCode === 0 || excused.includes(code) ? [] : [`contrail ${args.join(' ')}: ${message}`];
    }
  });
}

function faultsOf({ text, samples, prose }) {
  const scripts = Array.from(text.matchAll(/npm run (?:-\S+ )*([\w:-]+)/g), ([, name]) => name);
  return [
    ...samples.filter(({ language }) => ['sh', ''].includes(language)).flatMap(({ code }) => refusals(code)),
    ...Array.from(prose.matchAll(/`([^`]+)`/g)).flatMap(([, code]) => refusals(code, FINE_IN_PROSE)),
    ...scripts.filter((name) => !(name in manifest.scripts)).map((name) => `npm run ${name}: no such script`),
  ];
}

test.each(PAGES.map((page) => [page.path, page]))('every command in %s exists and parses', (_, page) => {
  expect(faultsOf(page)).toEqual([]);
});

test.each([
  ['npx contrail topic make orders', "unknown command 'make'"],
  ['contrail read orders \\\n  --tail | head', "unknown option '--tail'"],
  ['cat lines | contrail publish # to where?', 'missing required argument'],
  ["contrail read orders --where 'a != 1'", 'Write <>'],
  ['npm run benchmark', 'no such script'],
])('a planted %j is caught', (line, fault) => {
  expect(faultsOf(pageOf('sh', line))).toEqual([expect.stringContaining(fault)]);
});

test('a sentence may leave out arguments, but not name a command that is not there', () => {
  const page = parsePage('planted.md', 'Run `contrail group seek`, and then `contrail group rewind`.');
  expect(faultsOf(page)).toEqual([expect.stringContaining("unknown command 'rewind'")]);
});
