// Separate clients that each publish one message at a time. Takes an endpoint, a topic, and counts of clients and messages.
import { createClient } from 'contrail-mq';
import { messagesOf, seconds } from './workload.ts';

const [endpoint, name, clientCount, count] = process.argv.slice(2);
const clients = Array.from({ length: Number(clientCount) }, () => createClient({ endpoint }));
const topics = clients.map((client) => client.topic(name, { codec: 'bytes' }));

function publishAll(messages) {
  return Promise.all(
    topics.map(async (topic) => {
      while (messages.length > 0) await topic.publish(messages.pop().body);
    }),
  );
}

// The first of each pays for a route and a connection.
await publishAll(messagesOf(topics.length));
const elapsed = await seconds(() => publishAll(messagesOf(Number(count))));
await Promise.all(clients.map((client) => client.close()));
console.log(String(count / elapsed));
