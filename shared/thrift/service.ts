import { type ExceptionType, optional, type Struct, struct } from './structs.ts';
import type { Fields, Type, ValueOf } from './types.ts';

export interface Method {
  args: Fields;
  /** Absent when the method returns nothing. */
  returns?: Type;
  /** Their field ids count from 1, in this order. */
  throws?: Record<string, ExceptionType>;
}

export type Service = Record<string, Method>;

export type Args<M extends Method> = Struct<M['args']>;
// biome-ignore lint/suspicious/noConfusingVoidType: it is always used as a return type
export type Result<M extends Method> = M extends { returns: Type } ? ValueOf<M['returns']> : void;

/** Takes the bytes of a call and gives those of its reply. */
export type Transport = (request: Uint8Array<ArrayBuffer>) => Promise<Uint8Array>;

export function argsType(name: string, { args }: Method): Type<Record<string, unknown>> {
  return struct(`The call to ${name}`, args);
}

/** A reply holds `success`, or one of the declared exceptions, or nothing. */
export function replyType(name: string, { returns, throws = {} }: Method): Type<Record<string, unknown>> {
  const fields: Fields = returns ? { success: optional(0, returns) } : {};
  for (const [index, [key, type]] of Object.entries(throws).entries()) fields[key] = optional(index + 1, type);
  return struct(`The reply from ${name}`, fields);
}
