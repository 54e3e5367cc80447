import { ApplicationException, FAILURE, protocolError } from './application-exception.ts';
import { Input } from './input.ts';
import { Output } from './output.ts';
import { optional, struct } from './structs.ts';
import { i32, string, type Type } from './types.ts';

export const KIND = { call: 1, reply: 2, exception: 3 } as const;

export interface Header {
  name: string;
  kind: number;
  sequenceId: number;
}

const VERSION_1 = 0x8001 << 16;
const Failure = struct('TApplicationException', { message: optional(1, string), type: optional(2, i32) });

export function encodeMessage<T>({ name, kind, sequenceId }: Header, type: Type<T>, body: T): Uint8Array<ArrayBuffer> {
  const output = new Output();
  output.i32(VERSION_1 | kind);
  type.write(output.string(name).i32(sequenceId), body);
  return output.written;
}

/** A strict header starts with a negative version, and an old one with the length of the name. */
export function readHeader(input: Input): Header {
  const first = input.i32();
  if (first >= 0) return { name: input.string(first), kind: input.byte(), sequenceId: input.i32() };
  if ((first & ~0xffff) !== VERSION_1) throw protocolError("The message is not in Thrift's binary protocol");
  return { name: input.string(), kind: first & 0xff, sequenceId: input.i32() };
}

export function readBody<T>(input: Input, type: Type<T>): T {
  const body = type.read(input);
  if (input.left > 0) throw protocolError(`${input.left} bytes follow the end of the message`);
  return body;
}

export function readFailure(input: Input): ApplicationException {
  const { type = FAILURE.unknown, message = 'The server gave no reason' } = readBody(input, Failure);
  return new ApplicationException(type, message);
}

/** The reply that fails a request, of which any first part will do. It echoes the header if that is whole. */
export function failureReply(request: Uint8Array, failure: ApplicationException): Uint8Array {
  return encodeMessage({ ...headerOrBlank(request), kind: KIND.exception }, Failure, failure);
}

function headerOrBlank(request: Uint8Array): Omit<Header, 'kind'> {
  try {
    return readHeader(new Input(request));
  } catch {
    return { name: '', sequenceId: 0 };
  }
}
