// The entry point of a worker thread. It imports users' handlers and runs them when the daemon asks.

import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { once } from "es-toolkit";
import { createJiti } from "jiti";
import { createLogger } from "../../base/log.ts";
import type { Change } from "../../events/event.ts";
import type { ContextCalls } from "../context-calls.ts";
import {
  type DaemonFunctions,
  type Declaration,
  type Invocation,
  SLOTS,
  type WorkerData,
  type WorkerFunctions,
} from "../messages.ts";
import * as api from "../public.ts";
import { connect, type RemoteCall, type Settled, unwrap } from "../rpc.ts";
import { startAttribution } from "./attribution.ts";
import { remoteServices, runTransaction } from "./context.ts";
import { validateHandler } from "./validate.ts";

const { config, logLevel, memoryOperations, shared, aspectPort } = workerData as WorkerData;
const threadLog = createLogger(logLevel);
const attribution = startAttribution(shared, threadLog);
const handlers = new Map<string, api.Handler>();
const running = new Map<number, AbortController>();
const jiti = createJiti(join(config.base_dir, "vigil.yml"), {
  virtualModules: { "datahub-vigil": { ...api } },
  // Its cache would be executable code in a shared temporary folder.
  fsCache: false,
});

// This `process` belongs to the thread, not to the daemon. Its `exit` would end the other handlers' runs too.
process.exit = () => {
  throw new Error("a handler may not call process.exit");
};

async function load(file: string): Promise<Declaration[]> {
  const module = await jiti.import<{ default?: unknown }>(file);
  // Where there is no default export, jiti offers the whole module in its place. That is right for CommonJS only.
  const exported = "default" in module || "run" in module || Array.isArray(module) ? module.default : undefined;
  return [exported].flat().map((each) => {
    const handler = validateHandler(each, config);
    handlers.set(handler.name, handler);
    const { run: _, keys, ...settings } = { keys: undefined, ...handler };
    return { ...settings, hasKeys: keys !== undefined };
  });
}

/** The daemon parses and sends a batch's aspects only when the handler first asks for one. */
function withAspects(invocation: number, changes: Omit<Change, "aspect">[]): Change[] {
  const aspects = once((): Settled[] => {
    Atomics.store(shared, SLOTS.aspectsSent, 0);
    aspectPort.postMessage(invocation);
    Atomics.wait(shared, SLOTS.aspectsSent, 0);
    return receiveMessageOnPort(aspectPort)?.message;
  });
  return changes.map((change, at) => ({
    ...change,
    aspect() {
      const aspect = aspects()[at];
      if (!aspect) throw new Error("an aspect can be read only while keys() is running");
      return unwrap(aspect);
    },
  }));
}

async function invoke({ id, handler: name, task, dryRun, logFields }: Invocation): Promise<unknown> {
  const handler = handlers.get(name);
  if (!handler) throw new Error("its file could not be loaded again after its thread was restarted: see the log");
  // A handler may keep part of an earlier run's context, such as its ledger. Calls through that belong to the current run.
  const caller = (): number => (running.has(id) ? id : (attribution.currentInvocation() ?? id));
  const call: RemoteCall<ContextCalls> = (method, ...args) =>
    daemon.call("callContext", caller(), method, args) as never;
  const log = threadLog.child({ ...logFields, handler: name });
  const context = { config, log, dryRun, ...remoteServices(call, memoryOperations) };
  const abort = new AbortController();
  setMaxListeners(0, abort.signal);
  running.set(id, abort);
  try {
    if ("keys" in task)
      return void (await attribution.run(id, log, () => handler.run(task.keys, { ...context, signal: abort.signal })));
    const events = "changes" in task ? withAspects(id, task.changes) : task.metrics;
    const keys = await attribution.run(id, log, () => "keys" in handler && handler.keys?.(events as never, context));
    // A generator's body runs only as it is read. A string is left as it is, for the router to refuse.
    return typeof keys === "string" ? keys : await attribution.run(id, log, () => [...(keys as Iterable<string>)]);
  } catch (error) {
    abort.abort();
    throw error;
  } finally {
    running.delete(id);
  }
}

const daemon = connect<DaemonFunctions, WorkerFunctions>(parentPort as MessagePort, {
  load: (file) => attribution.run(0, threadLog.child({ file }), () => load(file)),
  invoke,
  abort(id) {
    running.get(id)?.abort();
    running.delete(id);
  },
  runTransaction,
  ping() {},
});
