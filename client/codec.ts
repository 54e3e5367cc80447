import type { JsonContent, JsonMessage, UnplacedMessage } from '../shared/api/models.ts';
import { ContrailError, messageOf, quote } from '../shared/errors.ts';
import { fromJsonMessage } from '../shared/json-form.ts';
import type { StoredMessage } from '../shared/message.ts';
import type { Message, WaitingMessage } from './types.ts';

export interface Codec<T> {
  /** Text is stored as UTF-8. */
  encode(value: T): Uint8Array | string;
  decode(bytes: Buffer): T;
}

export type CodecName = keyof typeof CODECS;

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

const CODECS = {
  json: {
    encode: (value: unknown): string => JSON.stringify(value),
    decode: (bytes) => JSON.parse(utf8.decode(bytes)),
  },
  text: {
    encode: (value: unknown): string => only('a string', typeof value === 'string', value),
    decode: (bytes) => utf8.decode(bytes),
  },
  // A copy, so that one message that is kept does not hold its whole batch in memory.
  bytes: {
    encode: (value: unknown): Uint8Array => only('a Uint8Array', value instanceof Uint8Array, value),
    decode: (bytes) => Buffer.from(bytes),
  },
} satisfies Record<string, Codec<unknown>>;

function only<T>(wanted: string, is: boolean, value: unknown): T {
  if (!is) throw new TypeError(`this codec takes ${wanted}`);
  return value as T;
}

export function resolveCodec<T>(codec: CodecName | Codec<T> = 'json'): Codec<T> {
  if (typeof codec !== 'string') return codec;
  if (Object.hasOwn(CODECS, codec)) return CODECS[codec] as Codec<T>;
  throw new ContrailError('INVALID_ARGUMENT', `There is no codec ${quote(codec)}. Use json, text, bytes or your own`);
}

export function encodeBody<T>(codec: Codec<T>, value: T): Uint8Array | string {
  try {
    const body = codec.encode(value);
    if (typeof body === 'string' || body instanceof Uint8Array) return body;
    throw new TypeError(`the codec gave ${typeof body}`);
  } catch (cause) {
    throw new ContrailError('INVALID_ARGUMENT', `the body cannot be encoded: ${messageOf(cause)}`, { cause });
  }
}

function decodeBody<T>(codec: Codec<T>, message: { id: string; body: Buffer; queue: number; offset?: number }): T {
  try {
    return codec.decode(message.body);
  } catch (cause) {
    const place = message.offset === undefined ? '' : `, at offset ${message.offset} of queue ${message.queue},`;
    throw new ContrailError(
      'UNDECODABLE',
      `The body of message ${message.id}${place} does not suit the topic's codec. ` +
        "To see it, read with { codec: 'bytes' }",
      { cause },
    );
  }
}

export function toMessage<T>(codec: Codec<T>, stored: Omit<StoredMessage, 'expiresAt' | 'notices'>): Message<T> {
  const { id, queue, offset, storedAt, key, tag, properties } = stored;
  return { id, queue, offset, storedAt, body: decodeBody(codec, stored), key, tag, properties };
}

function fromJson<T, Json extends JsonContent & { id: string; queue: number }>(
  codec: Codec<T>,
  { body, bodyBase64, ...rest }: Json,
): Omit<Json, 'body' | 'bodyBase64'> & { body: T } {
  const bytes = Buffer.from(fromJsonMessage({ body, bodyBase64 }).body);
  const decode = (): T => decodeBody(codec, { ...(rest as Json), body: bytes });
  try {
    return { ...rest, body: decode() };
  } catch {
    // Only a look at this body fails, so that it does not end a listing.
    return Object.defineProperty(rest, 'body', { get: decode }) as typeof rest & { body: T };
  }
}

export function jsonToMessage<T>(codec: Codec<T>, json: JsonMessage): Message<T> {
  return Object.assign(fromJson(codec, json), { storedAt: new Date(json.storedAt) });
}

export function toWaitingMessage<T>(codec: Codec<T>, json: UnplacedMessage): WaitingMessage<T> {
  const deliverAt = json.deliverAt === undefined ? undefined : new Date(json.deliverAt);
  return Object.assign(fromJson<T, Omit<UnplacedMessage, 'deliverAt'>>(codec, json), { deliverAt });
}
