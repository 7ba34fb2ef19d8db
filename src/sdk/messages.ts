// What the daemon and a worker thread ask of each other.

import type { MessagePort } from "node:worker_threads";
import type { Config } from "../config/schema.ts";
import type { Change, MetricEvent } from "../events/event.ts";
import type { Handler } from "../jobs/handler.ts";
import type { MemoryOperation } from "./context.ts";

/** The slots of the memory that both threads share. The daemon can read it while the worker is in a busy loop. */
export const SLOTS = {
  /** The id of the invocation whose code the worker last entered, or 0. */
  invocation: 0,
  /** 1 until that invocation reaches its first `await`. */
  starting: 1,
  /** 1 once the daemon has answered on `aspectPort`. */
  aspectsSent: 2,
};

export interface WorkerData {
  config: Config;
  logLevel: string;
  memoryOperations: MemoryOperation[];
  shared: Int32Array;
  /** `Change.aspect()` is synchronous, so it cannot use the RPC. The worker asks here, and blocks for the answer. */
  aspectPort: MessagePort;
}

/** A handler without its functions. */
export type Declaration = Omit<Handler<never>, "run" | "keys"> & { hasKeys: boolean };

export type Task = { keys: string[] } | { changes: Omit<Change, "aspect">[] } | { metrics: MetricEvent[] };

/** One call of a handler's `run` or `keys`. */
export interface Invocation {
  id: number;
  handler: string;
  task: Task;
  dryRun: boolean;
  logFields: object;
}

export interface WorkerFunctions {
  load(file: string): Promise<Declaration[]>;
  /** Resolves to the keys, for a call of `keys`. */
  invoke(invocation: Invocation): Promise<unknown>;
  abort(invocation: number): void;
  runTransaction(transaction: number): Promise<void>;
  ping(): void;
}

export interface DaemonFunctions {
  /** Calls one of the `ContextCalls` on behalf of an invocation. */
  callContext(invocation: number, name: string, args: unknown[]): unknown;
}
