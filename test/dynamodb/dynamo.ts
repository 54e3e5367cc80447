import { randomBytes } from 'node:crypto';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { inject } from 'vitest';
import { definitionOf } from '../../local/emulators/dynamo.ts';
import { deleteExpiredItems } from '../../local/emulators/dynamo-ttl.ts';
import { LOCAL_AWS } from '../../shared/loopback.ts';

/** Takes the place of local mode's `startDynamo`. DynamoDB Local keeps a database for each access key. */
export async function startDynamo(_path, tables, now) {
  const endpoint = inject('dynamoEndpoint');
  const credentials = { ...LOCAL_AWS.credentials, accessKeyId: randomBytes(8).toString('hex') };
  const target = { ...LOCAL_AWS, credentials, endpoint };
  const client = new DynamoDB({ ...target });
  for (const [name, table] of Object.entries(tables)) await client.createTable(definitionOf(name, table));
  return {
    endpoint,
    target,
    async sweep() {
      for (const [name, table] of Object.entries(tables)) await deleteExpiredItems(client, name, table, now());
    },
    close: async () => client.destroy(),
  };
}
