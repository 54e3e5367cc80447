import * as z from 'zod';

export interface Contract {
  summary: string;
  query?: z.ZodObject;
  /** For the document only: a handler reads its own headers. */
  headers?: z.ZodObject;
  body?: z.ZodObject;
  /** Absent if it has only the binary form. */
  reply?: z.ZodType;
  /** The media type of its binary form. */
  binary?: string;
}

const fromDigits = (text: unknown): unknown => (typeof text === 'string' && /^\d+$/.test(text) ? Number(text) : text);

/** A whole number in a query. */
export const whole = (min: number, max = Number.MAX_SAFE_INTEGER) =>
  z.preprocess(fromDigits, z.int().min(min).max(max));

export const cursor = z
  .string()
  .optional()
  .meta({ description: 'Present while there may be more; pass it back to go on' });
export const done = z.object({});

export const idempotencyHeaders = z.object({
  'Idempotency-Key': z
    .string()
    .optional()
    .meta({ description: 'A retry with the same key within 24 hours is stored once' }),
  traceparent: z.string().optional().meta({ description: 'Becomes a property of each message in the JSON form' }),
});
