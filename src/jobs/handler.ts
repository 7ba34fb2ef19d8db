import type { Config } from "../config/schema.ts";
import type { Context } from "../daemon/context.ts";
import type { Change, MetricEvent } from "../events/event.ts";

type Keys = Iterable<string> | Promise<Iterable<string>>;

/** What a run may use. `signal` aborts when the run has timed out or Vigil is stopping. */
export type RunContext = Context & { signal: AbortSignal };

interface Base {
  /** Lower-case letters, digits and dashes. It names the queue, and the work in the ledger. */
  name: string;
  /** Does the work for some keys, from current state. It may run again for the same keys, and must not mind. */
  run(keys: string[], context: RunContext): unknown;
  /** Most keys in one run. Default 1. */
  batch?: number;
  /** Runs at once in each replica. Default 4. */
  concurrency?: number;
  /** Failures before a key becomes a dead letter. Outages do not count. Default 5. */
  attempts?: number;
  /** Default 60,000. */
  timeoutMs?: number;
}

export interface ChangeHandler extends Base {
  on: { change: { aspects?: readonly string[]; entityTypes?: readonly string[] } };
  /** Names the work that some changes make due. It runs in the consumer, so keep it quick. Default: their URNs. */
  keys?(changes: Change[], context: Context): Keys;
}

export interface MetricHandler extends Base {
  on: { metric: true };
  /** Default: the models' URNs. */
  keys?(events: MetricEvent[], context: Context): Keys;
}

export interface ScheduledHandler extends Base {
  /** Runs at start, and then this many milliseconds after each run ends. */
  on: { schedule: number | ((config: Config) => number) };
}

/** Runs only for keys that other code marks as due under its name. */
export interface RequestedHandler extends Base {
  on: { request: true };
}

export type Handler = ChangeHandler | MetricHandler | ScheduledHandler | RequestedHandler;

export function defineHandler(handler: ChangeHandler): ChangeHandler;
export function defineHandler(handler: MetricHandler): MetricHandler;
export function defineHandler(handler: ScheduledHandler): ScheduledHandler;
export function defineHandler(handler: RequestedHandler): RequestedHandler;
export function defineHandler(handler: Handler): Handler {
  return handler;
}

export const HANDLER_DEFAULTS = { batch: 1, concurrency: 4, attempts: 5, timeoutMs: 60_000 };

export function takesChanges(handler: Handler): handler is ChangeHandler {
  return "change" in handler.on;
}

export function takesMetrics(handler: Handler): handler is MetricHandler {
  return "metric" in handler.on;
}

/** Milliseconds between a scheduled handler's runs; undefined for any other. */
export function intervalOf({ on }: Handler, config: Config): number | undefined {
  if (!("schedule" in on)) return undefined;
  return typeof on.schedule === "number" ? on.schedule : on.schedule(config);
}
