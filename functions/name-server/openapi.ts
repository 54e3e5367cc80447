import * as z from 'zod';
import type { Contract } from '../../shared/api/contract.ts';
import { CONTRACTS } from '../../shared/api/contracts.ts';
import { name, Problem } from '../../shared/api/models.ts';
import { type Operation, PATH_PARAM, PUBLIC_ROUTES, type Route } from '../../shared/api/routes.ts';

type Json = Record<string, unknown>;
/** A field with a default is optional in what is sent, and present in what comes back. */
type Direction = 'input' | 'output';

export function openApiDocument(endpoint: string): Json {
  const paths: Record<string, Json> = {};
  for (const [operation, route] of PUBLIC_ROUTES) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: describe(operation, route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Contrail', version: '1', description: 'On AWS, sign requests with SigV4 for execute-api.' },
    servers: [{ url: endpoint }],
    paths,
  };
}

function describe(operationId: Operation, route: Route): Json {
  const { summary, query, headers, body, reply, binary }: Contract = CONTRACTS[operationId];
  const content = (schema: z.ZodType | undefined, io: Direction): Json => ({
    ...(schema && { 'application/json': { schema: jsonSchema(schema, io) } }),
    ...(binary && { [binary]: {} }),
  });
  const parameters = (place: string, fields: z.ZodObject | undefined): Json[] =>
    Object.entries(fields?.shape ?? {}).map(([field, schema]) => ({
      name: field,
      in: place,
      required: !schema.safeParse(undefined).success,
      schema: jsonSchema(schema),
    }));
  const inPath = Array.from(route.path.matchAll(PATH_PARAM), ([, field]) => ({
    name: field,
    in: 'path',
    required: true,
    schema: jsonSchema(name),
  }));
  return {
    operationId,
    summary,
    parameters: [...inPath, ...parameters('query', query), ...parameters('header', headers)],
    requestBody: body || (!reply && route.method === 'POST') ? { content: content(body, 'input') } : undefined,
    responses: {
      200: { description: 'Done', content: content(reply, 'output') },
      default: { description: 'Failed', content: { 'application/problem+json': { schema: jsonSchema(Problem) } } },
    },
  };
}

function jsonSchema(schema: z.ZodType, io: Direction = 'output'): Json {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { unrepresentable: 'any', io });
  return rest;
}
