import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Change, MetricEvent } from "../events/event.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { DeadLetters } from "./dead-letters.ts";
import type { DueWork } from "./due-work.ts";

type Keys = Iterable<string> | Promise<Iterable<string>>;

/** What the intake and the runner need. They pass the rest of a larger context on to handlers without reading it. */
export interface JobContext {
  config: Config;
  log: Logger;
  ledger: Ledger;
  work: DueWork;
  deadLetters: DeadLetters;
}

/** The context of one run. `signal` aborts when the run has failed or timed out, or Vigil is stopping. */
export type WithSignal<Context> = Context & { signal: AbortSignal };

interface BaseHandler<Context> {
  /** Lower-case letters, digits and dashes. It names the queue, and the work in the ledger. */
  name: string;
  /** Does the work for some keys, from current state. It must be safe to repeat for the same keys. */
  run(keys: string[], context: WithSignal<Context>): unknown;
  /** Most keys in one run. Default 1. */
  batch?: number;
  /** Runs at once in each replica. Default 4. */
  concurrency?: number;
  /** Failures before a key becomes a dead letter. Outages do not count. Default 5. */
  attempts?: number;
  /** Default 60,000. */
  timeoutMs?: number;
}

export interface ChangeHandler<Context> extends BaseHandler<Context> {
  on: { change: { aspects?: readonly string[]; entityTypes?: readonly string[] } };
  /** Names the work that some changes make due. The consumer waits for it, so keep it quick. Default: their URNs. */
  keys?(changes: Change[], context: Context): Keys;
}

export interface MetricHandler<Context> extends BaseHandler<Context> {
  on: { metric: true };
  /** Default: the models' URNs. */
  keys?(events: MetricEvent[], context: Context): Keys;
}

export interface ScheduledHandler<Context> extends BaseHandler<Context> {
  /** Runs at start, and then this many milliseconds after each run ends. */
  on: { schedule: number | ((config: Config) => number) };
}

/** Runs only for keys that other code marks as due under its name. */
export interface RequestedHandler<Context> extends BaseHandler<Context> {
  on: { request: true };
}

export type Handler<Context> =
  ChangeHandler<Context> | MetricHandler<Context> | ScheduledHandler<Context> | RequestedHandler<Context>;

/** The type of `defineHandler`, which returns its argument. The overloads let the trigger decide the type of `keys`. */
export interface DefineHandler<Context> {
  (handler: ChangeHandler<Context>): ChangeHandler<Context>;
  (handler: MetricHandler<Context>): MetricHandler<Context>;
  (handler: ScheduledHandler<Context>): ScheduledHandler<Context>;
  (handler: RequestedHandler<Context>): RequestedHandler<Context>;
}

export const HANDLER_DEFAULTS = { batch: 1, concurrency: 4, attempts: 5, timeoutMs: 60_000 };

export function takesChanges<Context>(handler: Handler<Context>): handler is ChangeHandler<Context> {
  return "change" in handler.on;
}

export function takesMetrics<Context>(handler: Handler<Context>): handler is MetricHandler<Context> {
  return "metric" in handler.on;
}

/** Milliseconds between a scheduled handler's runs; undefined for any other. */
export function intervalOf<Context>({ on }: Handler<Context>, config: Config): number | undefined {
  if (!("schedule" in on)) return undefined;
  return typeof on.schedule === "number" ? on.schedule : on.schedule(config);
}
