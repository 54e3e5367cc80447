import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openApiDocument } from '../../functions/name-server/openapi.ts';
import { ROOT, readPage } from './pages.ts';
import { commandsOf, inertProgram } from './program.ts';

const GENERATED = /(?<=<!-- Generated: .* -->\n)[\s\S]*(?=<!-- End of the generated part -->)/;
const LONG_REPLY = 50;

const code = (text) => `\`${text}\``;
const row = (...cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
const table = (heads, rows) => [row(...heads), `|${'---|'.repeat(heads.length)}`, ...rows].join('\n');

/** The page's written parts stay as they are, so `vitest --update` rewrites only the reference. */
async function expectGenerated(path, reference) {
  const { text } = readPage(path);
  expect(text).toMatch(GENERATED);
  await expect(text.replace(GENERATED, () => `\n${reference}\n\n`)).toMatchFileSnapshot(join(ROOT, path));
}

function field(name, schema, required) {
  if (schema.default !== undefined) return `${name}=${JSON.stringify(schema.default)}`.replace(/"(\S+)"/, '$1');
  return `${name}${schema.type === 'array' ? '[]' : ''}${required ? '' : '?'}`;
}

function shape(content = {}) {
  const { properties = {}, required = [] } = content['application/json']?.schema ?? {};
  const fields = Object.entries(properties).map(([name, schema]) => field(name, schema, required.includes(name)));
  return fields.length > 0 ? code(`{${fields.join(', ')}}`) : '';
}

function routeCells({ summary, parameters, requestBody, responses }) {
  const placed = (place) => parameters.filter((parameter) => parameter.in === place);
  const query = placed('query').map(({ name, schema, required }) => field(name, schema, required));
  const takes = [
    query.length > 0 && `query ${code(query.join(', '))}`,
    shape(requestBody?.content),
    ...placed('header').map(({ name }) => `header ${code(name)}`),
  ];
  return { summary, takes: takes.filter(Boolean).join('; '), gives: shape(responses[200].content) };
}

/** A long reply is spelled out for the first route that gives it. */
function routeReference({ paths }) {
  const routes = Object.entries(paths)
    .filter(([path]) => !path.includes('/member/'))
    .flatMap(([path, methods]) => {
      const short = path.replace('/v1/topics/{topic}', 'T').replace('T/groups/{group}', 'G');
      return Object.entries(methods).map(([method, operation]) => ({
        route: code(`${method.toUpperCase()} ${short}`),
        ...routeCells(operation),
      }));
    });
  const rows = routes.map(({ route, summary, takes, gives }) => {
    const first = routes.find((other) => other.gives === gives).route;
    return row(route, summary, takes, first === route || gives.length < LONG_REPLY ? gives : `As ${first}`);
  });
  return table(['Route', 'Does', 'Takes', 'Gives'], rows);
}

function optionRow({ flags, description, defaultValue, mandatory }) {
  const remark = mandatory ? ' (required)' : defaultValue === undefined ? '' : ` (default: ${defaultValue})`;
  return row(code(flags), description + remark);
}

/** An option is explained under the first command that has it. */
function commandReference(program) {
  const firstUse = new Map();
  const rows = commandsOf(program).flatMap(({ name, command }) => {
    const operands = command.registeredArguments.map((it) => (it.required ? `<${it.name()}>` : `[${it.name()}]`));
    const lines = [row(`**${code([name, ...operands].join(' '))}**`, command.description())];
    const repeated = new Map();
    for (const option of command.options) {
      const line = optionRow(option);
      const first = firstUse.get(line);
      if (first) {
        repeated.set(first, [...(repeated.get(first) ?? []), code(option.long)]);
      } else {
        firstUse.set(line, name);
        lines.push(line);
      }
    }
    return [...lines, ...Array.from(repeated, ([first, flags]) => row(flags.join(', '), `as for ${code(first)}`))];
  });
  return [
    table(['In every command', 'Meaning'], program.options.map(optionRow)),
    table(['Command or option', 'Meaning'], rows),
  ].join('\n\n');
}

test("the HTTP page has the OpenAPI document's routes", async () => {
  await expectGenerated('docs/http.md', routeReference(openApiDocument('')));
});

test("the command line's page has the program's commands and options", async () => {
  await expectGenerated('docs/cli.md', commandReference(await inertProgram()));
});
