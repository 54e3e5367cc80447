// A consumer that misbehaves in the way that a message's body names.
export async function handler({ messages }) {
  const having = (body) => messages.find((message) => message.body === body);
  if (having('_throw')) throw new Error('Thrown');
  if (having('_exit')) process.exit(7);
  if (having('_hang')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  if (having('_nonsense')) return { statusCode: 200 };
  if (having('_named')) return { batchItemFailures: [{ itemIdentifier: having('_named').id }] };
}
