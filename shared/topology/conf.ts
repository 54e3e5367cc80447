/** The keys of a topology's conf, and of a component's, that Contrail reads. A component's own wins. */
export const CONF = {
  tasks: 'topology.tasks',
  workers: 'topology.workers',
  timeout: 'topology.message.timeout.secs',
  maxAttempts: 'contrail.max.attempts',
  backoff: 'contrail.backoff',
  /** The topic that a spout reads. `getTopology` also gives each bolt's. */
  topic: 'contrail.topic',
  from: 'contrail.from',
  tags: 'contrail.tags',
  where: 'contrail.where',
  /** The topics to which streams are also published, by stream. */
  outputs: 'contrail.outputs',
  /** Only in what `getTopology` gives: the component's group on its topic. */
  group: 'contrail.group',
} as const;

/** The stream of `emit(values)`, and the one under which a spout's messages are counted. */
export const DEFAULT_STREAM = 'default';

/** The only window for which statistics are kept. */
export const ALL_TIME = ':all-time';
