import type { JsonContent } from '../../shared/api/models.ts';
import { printable } from '../../shared/text.ts';

const PREVIEW_CHARACTERS = 200;
const HEX_COLUMNS = 16;
const MAX_INDENT = 20;
/** The last token may be cut short. */
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

export interface Token {
  kind: 'name' | 'string' | 'literal' | 'mark';
  text: string;
}

export function bytesOf({ body, bodyBase64 = '' }: JsonContent): Uint8Array<ArrayBuffer> {
  if (body !== undefined) return new TextEncoder().encode(body);
  const binary = atob(bodyBase64);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

export function previewOf({ body, bodyBase64 = '' }: JsonContent): string {
  return body === undefined
    ? `(base64) ${bodyBase64.slice(0, PREVIEW_CHARACTERS)}`
    : printable(body.slice(0, PREVIEW_CHARACTERS));
}

export function isJson(text: string | undefined): text is string {
  try {
    JSON.parse(text ?? '');
    return true;
  } catch {
    return false;
  }
}

/** Indents JSON, or the start of it, without parsing its values, which would round long numbers and reorder names. */
export function indented(json: string): Token[] {
  const words = json.match(JSON_TOKEN) ?? [];
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
  return words.map((text, index): Token => {
    if (text === '{' || text === '[') depth++;
    if (text === '}' || text === ']') depth--;
    if (text === '{' || text === '[' || text === ',') return { kind: 'mark', text: text + newLine() };
    if (text === '}' || text === ']') return { kind: 'mark', text: newLine() + text };
    if (text === ':') return { kind: 'mark', text: ': ' };
    if (!text.startsWith('"')) return { kind: 'literal', text };
    return { kind: words[index + 1] === ':' ? 'name' : 'string', text: printable(text) };
  });
}

/** Moves a cut that would split a character of UTF-8, so that the parts of a text join up. */
export function textBetween(bytes: Uint8Array, start: number, end: number): string {
  const boundary = (at: number): number => {
    let moved = at;
    while (moved > Math.max(at - 3, 0) && ((bytes[moved] ?? 0) & 0xc0) === 0x80) moved--;
    return moved;
  };
  const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(boundary(start), boundary(end)));
  return text.replace(/[^\n\t]+/g, printable);
}

export function hexBetween(bytes: Uint8Array, start: number, end: number): string {
  const lines: string[] = [];
  for (let at = start; at < Math.min(end, bytes.length); at += HEX_COLUMNS) {
    const row = [...bytes.subarray(at, at + HEX_COLUMNS)];
    const digits = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const letters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${at.toString(16).padStart(6, '0')}  ${digits.padEnd(HEX_COLUMNS * 3)} ${letters}`);
  }
  return lines.join('\n');
}
