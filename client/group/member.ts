import { ContrailError } from '../../shared/errors.ts';
import type { Host } from '../host.ts';
import { Scope } from '../signals.ts';
import type { MemberContext } from './member-context.ts';
import { Session } from './session.ts';
import { Worker } from './worker.ts';

/** Is a member of the group until `signal` aborts or the client closes. */
export async function runMember(
  { closing, members }: Host,
  context: MemberContext,
  signal: AbortSignal | undefined,
): Promise<void> {
  if (closing.aborted) throw new ContrailError('CLOSED', 'The client is closed');
  const stop = new Scope(signal, closing);
  const running = keepJoining(context, stop.signal);
  members.add(running);
  await running.finally(() => {
    members.delete(running);
    stop.detach();
  });
}

/** Joins again whenever it has lost its lease. */
async function keepJoining(context: MemberContext, stop: AbortSignal): Promise<void> {
  const { api, subject } = context;
  const prepared = await subject.prepare(stop).catch((error) => {
    if (!stop.aborted) throw error;
  });
  while (prepared && !stop.aborted) {
    const session = await Session.join(context, stop);
    if (!session) return;
    if (prepared.topicId !== undefined && session.topicId !== prepared.topicId) {
      await session.send('leave', { leaving: true }, api.tryLimit).catch(() => {});
      throw new ContrailError('TOPIC_REPLACED', `Topic ${subject.name} was deleted and made again`);
    }
    await new Worker(context, session, prepared.openSupplier, stop).run();
  }
}
