import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { MessageChannel, type MessagePort, SHARE_ENV, Worker } from "node:worker_threads";
import pTimeout, { TimeoutError } from "p-timeout";
import { currentSignal } from "../base/cancellation.ts";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Change } from "../events/event.ts";
import { MEMORY_OPERATIONS } from "../memory/api.ts";
import type { MemoryOperation } from "./context.ts";
import { type ContextCalls, createContextCalls, type HostContext } from "./context-calls.ts";
import {
  type DaemonFunctions,
  type Declaration,
  SLOTS,
  type Task,
  type WorkerData,
  type WorkerFunctions,
} from "./messages.ts";
import { connect, failed, type Settled } from "./rpc.ts";

const ENTRY_POINT = join(
  createRequire(import.meta.url).resolve("datahub-vigil/package.json"),
  "../dist/src/sdk/worker/main.js",
);
const IMPORT_TIMEOUT_MS = 30_000;
const PING_EVERY_MS = 500;
const LONGEST_BLOCK_MS = 3000;

/** One call of a handler's `run` or `keys`, as the daemon asks for it. */
export interface Request {
  handler: string;
  task: Task;
  /** For `keys`, the changes whose aspects the handler may ask for. */
  changes?: Change[];
  context: HostContext & { signal?: AbortSignal };
  timeoutMs: number;
  /** Called if this request blocked or ended its thread, or may have. */
  onSuspected(): void;
}

/** The thread was stopped, and the request is not to blame. It can be made again on a new thread. */
export class InterruptedError extends UnavailableError {}

interface Pending extends Request {
  serve(name: string, args: unknown[]): unknown;
  overdue: boolean;
  /** Why it failed, if its thread was stopped. */
  interruption?: Error;
}

function aspectOf(change: Change): Settled {
  try {
    return { value: change.aspect() };
  } catch (error) {
    return failed(error);
  }
}

/** A worker thread that runs users' handlers. It is stopped for good when it dies or is stuck. */
export class HandlerThread {
  readonly #worker: Worker;
  readonly #peer: ReturnType<typeof connect<WorkerFunctions, DaemonFunctions>>;
  readonly #shared = new Int32Array(new SharedArrayBuffer(Object.keys(SLOTS).length * Int32Array.BYTES_PER_ELEMENT));
  readonly #pending = new Map<number, Pending>();
  readonly #log: Logger;
  readonly #dedicated: boolean;
  readonly #watchdog: NodeJS.Timeout;
  #lastId = 0;
  #loading = false;
  /** Counted in pings and not by the clock, so that a pause of the whole process does not look like a busy loop. */
  #blockedMs: number | undefined;
  stopped = false;

  /** A dedicated thread serves one function of one handler, which may therefore block it for longer. */
  constructor(config: Config, log: Logger, { dedicated }: { dedicated: boolean }) {
    this.#log = log;
    this.#dedicated = dedicated;
    const { port1, port2: aspectPort } = new MessageChannel();
    const memoryOperations = Object.keys(MEMORY_OPERATIONS) as MemoryOperation[];
    const workerData: WorkerData = { config, logLevel: log.level, memoryOperations, shared: this.#shared, aspectPort };
    this.#worker = new Worker(ENTRY_POINT, { workerData, transferList: [aspectPort], env: SHARE_ENV });
    this.#worker.on("error", (error) => this.#stop(new Error(`its thread crashed: ${messageOf(error)}`), "died"));
    this.#worker.on("exit", (code) => this.#stop(new Error(`its thread ended with code ${code}`), "died"));
    this.#peer = connect<WorkerFunctions, DaemonFunctions>(this.#worker, {
      callContext: (id, name, args) => {
        const pending = this.#pending.get(id);
        if (!pending) throw new Error("the run has ended, so its context can no longer be used");
        return pending.serve(name, args);
      },
    });
    port1.on("message", (id: number) => this.#sendAspects(port1, id));
    this.#watchdog = setInterval(() => this.#watch(), PING_EVERY_MS);
    // An idle thread must not keep the process alive. Each request has a timer that does.
    for (const handle of [this.#worker, port1, this.#watchdog]) handle.unref();
  }

  #sendAspects(port: MessagePort, id: number): void {
    port.postMessage(this.#pending.get(id)?.changes?.map(aspectOf) ?? []);
    Atomics.store(this.#shared, SLOTS.aspectsSent, 1);
    Atomics.notify(this.#shared, SLOTS.aspectsSent);
  }

  #isStarting(): boolean {
    return Atomics.load(this.#shared, SLOTS.starting) === 1;
  }

  #watch(): void {
    // Compiling a file blocks the thread, and has a deadline of its own.
    if (this.#loading) return;
    if (this.#blockedMs === undefined) {
      this.#blockedMs = 0;
      const answered = (): void => {
        this.#blockedMs = undefined;
      };
      this.#peer.call("ping").then(answered, answered);
      return;
    }
    this.#blockedMs += PING_EVERY_MS;
    if (this.#blockedMs < LONGEST_BLOCK_MS) return;
    const pending = [...this.#pending.values()];
    const inTime = pending.length > 0 && !pending.some(({ overdue }) => overdue);
    if (this.#dedicated && inTime && !this.#isStarting()) return;
    this.#stop(new TimeoutError(`it kept the thread busy for ${this.#blockedMs} ms`), "blocked");
  }

  /**
   * Ends the thread, and decides which requests fail. On the shared thread a suspect fails only if it blocked before its
   * first `await`. Any other may just be slow, or may have met another handler's fault, so it gets another try.
   */
  #stop(cause: Error, how: "blocked" | "died"): void {
    if (this.stopped) return;
    const culprit = this.#pending.get(Atomics.load(this.#shared, SLOTS.invocation));
    // The code that was running when the shared thread ran out of memory need not be the code that used it up.
    const suspects = culprit && (how === "blocked" || this.#dedicated) ? [culprit] : [...this.#pending.values()];
    const guilty = this.#dedicated || (culprit !== undefined && how === "blocked" && this.#isStarting());
    const interrupted = new InterruptedError("the thread for users' handlers is being restarted");
    for (const pending of this.#pending.values())
      pending.interruption = guilty && suspects.includes(pending) ? cause : interrupted;
    for (const { onSuspected } of suspects) onSuspected();
    const names = [...new Set(suspects.map(({ handler }) => handler))];
    this.#log.warn({ err: cause, suspects: names }, "a thread for users' handlers was stopped, and will be restarted");
    this.close(cause);
  }

  close(reason: Error = new Error("its thread was closed")): void {
    this.stopped = true;
    clearInterval(this.#watchdog);
    this.#peer.close(reason);
    void this.#worker.terminate();
  }

  /** Imports one file, and checks the handlers that it exports. */
  load(file: string): Promise<Declaration[]> {
    this.#loading = true;
    const message = `it was still loading after ${IMPORT_TIMEOUT_MS / 1000} s`;
    return pTimeout(this.#peer.call("load", file), { milliseconds: IMPORT_TIMEOUT_MS, message }).finally(() => {
      this.#loading = false;
    });
  }

  async invoke(request: Request): Promise<unknown> {
    const { handler, task, context, timeoutMs } = request;
    if (this.stopped) {
      request.onSuspected();
      throw new (this.#dedicated ? Error : InterruptedError)("its thread ended while it was loading: see the log");
    }
    const id = ++this.#lastId;
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    const calls = createContextCalls(context, (transaction) => this.#peer.call("runTransaction", transaction));
    const serve = (name: string, args: unknown[]): unknown => {
      abort.signal.throwIfAborted();
      return currentSignal.run(abort.signal, () => Reflect.apply(calls[name as keyof ContextCalls], calls, args));
    };
    // Binding keeps the run's origin for the calls that come back from the thread.
    const pending: Pending = { ...request, serve: AsyncLocalStorage.bind(serve), overdue: false };
    this.#pending.set(id, pending);
    try {
      const invocation = { id, handler, task, dryRun: context.dryRun, logFields: context.log.bindings() };
      return await pTimeout(this.#peer.call("invoke", invocation), {
        milliseconds: timeoutMs,
        message: `timed out after ${timeoutMs} ms`,
        signal: context.signal,
      });
    } catch (error) {
      abort.abort();
      pending.overdue = true;
      const told = this.#peer.call("abort", id).catch(() => {});
      // The thread's answer shows that the request did not time out merely because another one is blocking the thread.
      if (error instanceof TimeoutError) await told;
      throw pending.interruption ?? error;
    } finally {
      this.#pending.delete(id);
    }
  }
}
