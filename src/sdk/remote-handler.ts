import { memoize } from "es-toolkit";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Change, MetricEvent } from "../events/event.ts";
import { HANDLER_DEFAULTS, type Handler } from "../jobs/handler.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { HostContext } from "./context-calls.ts";
import type { Declaration } from "./messages.ts";
import { HandlerThread, InterruptedError, type Request } from "./thread.ts";
import { UserLedger } from "./user-ledger.ts";

const KEYS_TIMEOUT_MS = 5000;

type Invoke = (request: Pick<Request, "task" | "changes" | "context" | "timeoutMs">) => Promise<unknown>;

/** Gives a running thread that has loaded some files. It starts one when there is none, or the last has stopped. */
export class RestartingThread {
  readonly #config: Config;
  readonly #log: Logger;
  readonly #files: string[];
  #thread: HandlerThread | undefined;
  #loaded: Promise<void> = Promise.resolve();
  readonly #dedicated: boolean;

  /** `first` is the shared thread, with the files already loaded. Without it, the threads are dedicated. */
  constructor(config: Config, log: Logger, files: string[], first?: HandlerThread) {
    this.#config = config;
    this.#log = log;
    this.#files = files;
    this.#thread = first;
    this.#dedicated = first === undefined;
  }

  async #load(thread: HandlerThread): Promise<void> {
    // A file that no longer loads must fail only its own handlers.
    for (const file of this.#files)
      await thread.load(file).catch((err: unknown) => this.#log.error({ err, file }, "cannot load a handler again"));
  }

  async get(): Promise<HandlerThread> {
    if (!this.#thread || this.#thread.stopped) {
      this.#thread = new HandlerThread(this.#config, this.#log, { dedicated: this.#dedicated });
      this.#loaded = this.#load(this.#thread);
    }
    const thread = this.#thread;
    await this.#loaded;
    return thread;
  }
}

/**
 * A handler for the daemon's runner that forwards `run` and `keys` to a worker thread. Each starts on the shared
 * thread, and moves to a dedicated one once it is suspected of stopping that, so that it cannot do so again.
 */
export function remoteHandler(
  { hasKeys, ...settings }: Declaration,
  shared: RestartingThread,
  createDedicated: () => RestartingThread,
): Handler<HostContext> {
  const ledgerOf = memoize((ledger: Ledger) => new UserLedger(ledger));
  const invoker = (): Invoke => {
    let dedicated: RestartingThread | undefined;
    const onSuspected = (): void => {
      dedicated ??= createDedicated();
    };
    return async ({ context, ...request }) => {
      const thread = await (dedicated ?? shared).get();
      context.signal?.throwIfAborted();
      const limited = { ...context, ledger: ledgerOf(context.ledger) };
      return thread.invoke({ ...request, handler: settings.name, context: limited, onSuspected });
    };
  };
  const [invokeRun, invokeKeys] = [invoker(), invoker()];

  async function keys(events: Change[] | MetricEvent[], context: HostContext): Promise<unknown> {
    const changes = "change" in settings.on ? (events as Change[]) : undefined;
    const task = changes ? { changes: changes.map(withoutAspect) } : { metrics: events as MetricEvent[] };
    // The queue repeats an interrupted run. Nothing else would repeat `keys`, and its events would become dead letters.
    for (;;) {
      try {
        return await invokeKeys({ task, changes, context, timeoutMs: KEYS_TIMEOUT_MS });
      } catch (error) {
        if (!(error instanceof InterruptedError)) throw error;
      }
    }
  }

  const { timeoutMs = HANDLER_DEFAULTS.timeoutMs } = settings;
  return {
    ...settings,
    // The thread keeps the deadline, so that time spent on restarting it does not count.
    timeoutMs: Number.POSITIVE_INFINITY,
    run: (due, context) => invokeRun({ task: { keys: due }, context, timeoutMs }),
    ...(hasKeys && { keys }),
  } as Handler<HostContext>;
}

function withoutAspect({ urn, entityType, aspectName, changeType, origin }: Change): Omit<Change, "aspect"> {
  return { urn, entityType, aspectName, changeType, origin };
}
