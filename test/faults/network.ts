import { request as httpRequest } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { createClient } from '../../client/index.ts';
import { gateway } from '../../local/gateway.ts';
import { listenOnLoopback } from '../../local/loopback-server.ts';
import { ContrailError } from '../../shared/errors.ts';

const MOST_LATE_MS = 3000;
/** The first is shorter than some freezes and outages, so that sends also end as failed and as unknown. */
const PRODUCER_TIMEOUTS = ['2500ms', '9s', '9s'];
/** Followers that poll at full speed would throttle each other, and take most of a run's processor time. */
const POLL_LATENCY_MS = 700;

/** What lies between clients and the cloud. Each client's endpoint ends in its name, so faults can single one out. */
export async function startNetwork(faults, cloud) {
  const api = gateway(async (name, event) => {
    if (!faults.strikes('HTTP request lands late')) return cloud.invoke(name, event);
    faults.later(faults.chance.between(0, MOST_LATE_MS), () => cloud.invoke(name, event));
    throw new ContrailError('UNAVAILABLE', 'The gateway gave up', { outcome: 'unknown' });
  }, cloud.brokers);

  const server = await listenOnLoopback(0, (request, response) => {
    const [, client, url] = /^\/([^/]+)(.*)$/.exec(request.url);
    request.url = url;
    // A member is struck when it has work to save.
    const commits = url.endsWith('/member/commit');
    if (faults.afflicts('member is killed', client, commits)) return response.destroy();
    const action = request.headers['x-amz-target'];
    if (action) {
      if (faults.afflicts('Kinesis is down')) return response.destroy();
      return setTimeout(
        forward,
        action.endsWith('GetRecords') ? POLL_LATENCY_MS : 0,
        request,
        response,
        cloud.endpoint,
      );
    }
    // Only from the coordinator, which is the harder case: messages still reach it.
    if (url.includes('/member/') && faults.afflicts('member is cut off', client, commits)) return response.destroy();
    const isDeaf = faults.afflicts('producer hears no replies', client, client.startsWith('producer'));
    if (isDeaf || faults.strikes('HTTP reply is lost')) response.end = () => response.destroy();
    api(request, response);
  });

  let clients = 0;
  return {
    connect(role) {
      const endpoint = `${server.endpoint}/${role}-${++clients}`;
      const timeout = role === 'producer' ? faults.chance.for(`timeout/${clients}`).pick(PRODUCER_TIMEOUTS) : '9s';
      return createClient({ endpoint, timeout, onEvent() {} });
    },
    close: server.close,
  };
}

function forward(request, response, target) {
  const { method, headers, url } = request;
  const cut = () => response.destroy();
  const onward = httpRequest(target + url, { method, headers }, (reply) =>
    pipeline(reply, response.writeHead(reply.statusCode, reply.headers)).catch(cut),
  );
  pipeline(request, onward.on('error', cut)).catch(cut);
}
