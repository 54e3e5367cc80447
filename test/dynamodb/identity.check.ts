import { ScanCommand, TransactGetCommand } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.ts';

const local = useDeployment();

test("a deployment's messages are in a store that has transactions, which dynalite has not", async () => {
  const topic = await local.topic();
  await topic.publish('a');
  const { client, nameOf } = local.resources.database;
  const TableName = nameOf('heads');
  const { Items } = await client.send(new ScanCommand({ TableName }));
  const head = Items.find(({ queueId }) => queueId.startsWith(topic.id));
  const TransactItems = [{ Get: { TableName, Key: { queueId: head.queueId } } }];
  expect((await client.send(new TransactGetCommand({ TransactItems }))).Responses).toMatchObject([
    { Item: { endOffset: 1 } },
  ]);
});
