import { AsyncLocalStorage } from "node:async_hooks";
import { inspect } from "node:util";
import { createContext, Script } from "node:vm";
import { memoize } from "es-toolkit";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Context } from "../daemon/context.ts";
import { HANDLER_DEFAULTS, type Handler } from "../jobs/handler.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { UserLedger } from "./user-ledger.ts";

/** Under Kafka's shortest session, so that the consumer keeps its partitions. */
const LONGEST_BLOCK_MS = 3000;

/** Takes an error that a user's code let loose. Timers, sockets and promises inherit it from the call that made them. */
const catcher = new AsyncLocalStorage<(error: unknown) => void>();

const stage = createContext({});
const entrance = new Script("call()");

function onStray(error: unknown): void {
  const take = catcher.getStore();
  if (take) {
    take(error);
    return;
  }
  // Vigil's own fault leaves its state unknown, so end as Node would have.
  console.error(error);
  process.exit(1);
}

let trapped = false;

function setTraps(): void {
  if (trapped) return;
  trapped = true;
  process.on("uncaughtException", onStray).on("unhandledRejection", onStray);
  const exit = process.exit.bind(process);
  process.exit = (code) => {
    if (catcher.getStore()) throw new Error("a handler may not call process.exit");
    return exit(code);
  };
  // Node has left a microtask's context by the time that it reports the microtask's error.
  const enqueue = globalThis.queueMicrotask;
  globalThis.queueMicrotask = (task) => (catcher.getStore() ? void Promise.resolve().then(task) : enqueue(task));
}

/** V8 can interrupt a script that has a deadline, with whatever it calls. That covers a function up to its first await. */
function withDeadline<Result>(call: () => Result, timeout: number): Result {
  stage.call = call;
  try {
    return entrance.runInContext(stage, { timeout, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException | undefined)?.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Error(`it kept the thread busy for ${timeout} ms`);
  }
}

/** Calls a user's code. An error that escapes it fails the call, or is logged if the call is over. */
export async function contained<Result>(call: () => Result, log: Logger): Promise<Awaited<Result>> {
  setTraps();
  let over = false;
  return await new Promise<Awaited<Result>>((resolve, reject) => {
    const take = (err: unknown): void => {
      if (over) log.error({ err }, "an error escaped from a handler after it had returned");
      over = true;
      reject(err);
    };
    catcher.run(take, async () => call()).then(resolve as (result: unknown) => void, reject);
  }).finally(() => {
    over = true;
  });
}

/** A package may bring its own copy of Vigil, whose UnavailableError is another class. Anything at all can be thrown. */
function rethrow(error: unknown): never {
  if (error instanceof UnavailableError) throw error;
  if (error instanceof Error && error.name === "UnavailableError") throw new UnavailableError(error.message);
  throw error instanceof Error ? error : new Error(typeof error === "object" ? inspect(error) : messageOf(error));
}

/** The same handler, but unable to crash the daemon or to starve it of the ledger. */
export function contain(handler: Handler, parentLog: Logger): Handler {
  const log = parentLog.child({ handler: handler.name });
  const limit = Math.min(handler.timeoutMs ?? HANDLER_DEFAULTS.timeoutMs, LONGEST_BLOCK_MS);
  const call = <Result>(body: () => Result): Promise<Awaited<Result>> =>
    contained(() => withDeadline(body, limit), log).catch(rethrow);
  const ledgerOf = memoize((ledger: Ledger) => new UserLedger(ledger));
  const limited = <Given extends Context>(context: Given): Given => ({ ...context, ledger: ledgerOf(context.ledger) });
  const keys = "keys" in handler ? handler.keys : undefined;
  return {
    ...handler,
    run: (due, context) => call(() => handler.run(due, limited(context))),
    ...(keys && {
      async keys(events: never, context: Context): Promise<Iterable<string>> {
        const given = await call(() => keys.call(handler, events, limited(context)));
        // A generator's body runs only as it is read.
        return Array.isArray(given) || typeof given === "string" ? given : call(() => [...given]);
      },
    }),
  } as Handler;
}
