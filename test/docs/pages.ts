import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));

const FENCE = /^ *```(.*)\n([\s\S]*?)^ *```$/gm;

/** A Markdown page: its fenced `samples`, and the `prose` around them. */
export function parsePage(path, text) {
  const samples = Array.from(text.matchAll(FENCE), ({ 1: language, 2: code, index }) => ({
    path,
    language,
    code,
    line: text.slice(0, index).split('\n').length + 1,
  }));
  return { path, text, samples, prose: text.replace(FENCE, '') };
}

export function readPage(path) {
  return parsePage(path, readFileSync(join(ROOT, path), 'utf8'));
}

const docs = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', 'examples/README.md', ...docs.map((name) => `docs/${name}`)].map(readPage);

/** A page of one sample, to plant a fault in. */
export function pageOf(language, code) {
  return parsePage('planted.md', `# Planted\n\n\`\`\`${language}\n${code}\n\`\`\`\n`);
}
