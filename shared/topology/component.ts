// What the runner gives to the functions that a topology's bundle exports.

export type Values = Record<string, unknown>;

export interface Tuple<V = Values> {
  values: V;
  /** The component that emitted it, and on which stream. */
  source: string;
  stream: string;
}

/** One JSON value that outlasts calls, crashes and rebalances. */
export interface State {
  /** A copy. Changing it changes nothing until it is `set`. */
  get<T>(): T | undefined;
  set(value: unknown): void;
  clear(): void;
}

export interface Emit<Streams = Record<string, Values>> {
  /** On the stream named `default`. */
  (values: Streams[keyof Streams & 'default']): void;
  <Name extends keyof Streams>(stream: Name, values: Streams[Name]): void;
}

/** What a call emits and sets takes effect exactly once if it returns, and not at all if it throws. */
export interface Context<Streams = Record<string, Values>> {
  emit: Emit<Streams>;
  /** That of the tuple's key under a fields grouping, or of a spout's message's key. Otherwise `taskState`. */
  state: State;
  /** Shared by all that this task handles. */
  taskState: State;
  /** Which of the component's tasks this is, from 0. */
  task: number;
  /** From 1. */
  attempt: number;
  /** The topology's conf, overlaid with the component's. */
  conf: Readonly<Record<string, unknown>>;
}
