import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, parsePage, ROOT, readPage } from './pages.ts';

const SOURCE_FOLDERS = ['shared', 'functions', 'client', 'local', 'cli', 'console', 'infra', 'examples', 'scripts'];

/** As GitHub makes them of headings. */
function anchorsOf({ prose }) {
  return Array.from(prose.matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

function linksOf({ prose }) {
  return Array.from(prose.matchAll(/\]\((?!https?:)([^)]+)\)/g), ([, link]) => link);
}

function resolves(page, link) {
  const [file, anchor] = link.split('#');
  const path = join(dirname(page.path), file);
  if (!existsSync(join(ROOT, path))) return false;
  return anchor === undefined || anchorsOf(file ? readPage(path) : page).includes(anchor);
}

const brokenLinks = (page) => linksOf(page).filter((link) => !resolves(page, link));
const missingPages = (source) =>
  (source.match(/\bdocs\/[\w-]+\.\w+/g) ?? []).filter((path) => !existsSync(ROOT + path));

test.each(PAGES.map((page) => [page.path, page]))('every link in %s resolves', (_, page) => {
  expect(brokenLinks(page)).toEqual([]);
});

test('planted links to no file and to no heading are caught', () => {
  const links = ['cli.md', 'gone.md', '../README.md#contrail', '../README.md#gone', '#a-b', '#b'];
  const page = parsePage('docs/planted.md', `## A, \`b\`\n${links.map((link) => `[text](${link})`).join('\n')}`);
  expect(brokenLinks(page)).toEqual(['gone.md', '../README.md#gone', '#b']);
});

test('the README links to every page', () => {
  const linked = linksOf(readPage('README.md'));
  expect(PAGES.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual(['README.md']);
});

test('every page that the source names exists, and a planted one does not', () => {
  const sources = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(ROOT + folder, { recursive: true })
      .filter((name) => /\.(tsx?|mjs)$/.test(name))
      .map((name) => readFileSync(join(ROOT, folder, name), 'utf8')),
  );
  expect([...sources, '// See docs/gone.md.'].flatMap(missingPages)).toEqual(['docs/gone.md']);
});
