import { chunk } from "es-toolkit";
import pTimeout from "p-timeout";
import publishOutbox from "../../handlers/publish-outbox.ts";
import { currentSignal } from "../base/cancellation.ts";
import { messageOf } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Batch } from "../events/event.ts";
import { HANDLER_DEFAULTS, type Handler } from "../jobs/handler.ts";
import { createIntake } from "../jobs/intake.ts";
import { Router } from "../jobs/routing.ts";
import { openLedger } from "../ledger/ledger.ts";
import { type Context, createContext } from "./context.ts";

/** Handlers may make work due for one another, and for themselves without end. */
const MAX_ROUNDS = 10;

export interface RunResult {
  handler: string;
  keys: string[];
  error: string | null;
}

async function runOnce(context: Context, handler: Handler<Context>, keys: string[]): Promise<RunResult> {
  const { timeoutMs = HANDLER_DEFAULTS.timeoutMs, name } = handler;
  const abort = new AbortController();
  const given = { ...context, log: context.log.child({ handler: name }), signal: abort.signal };
  const run = currentSignal.run(given.signal, async () => handler.run(keys, given));
  const error = await pTimeout(run, {
    milliseconds: timeoutMs,
    message: `timed out after ${timeoutMs} ms`,
  }).then(() => null, messageOf);
  if (error !== null) abort.abort();
  return { handler: name, keys, error };
}

async function runDue(context: Context, handlers: Handler<Context>[]): Promise<RunResult[]> {
  const runs: RunResult[] = [];
  for (const handler of handlers) {
    const due = await context.work.takeAll(handler.name);
    for (const keys of chunk(due, handler.batch ?? HANDLER_DEFAULTS.batch)) {
      runs.push(await runOnce(context, handler, keys));
    }
  }
  return runs;
}

/** Routes events as the daemon does, then runs each handler's work once, over an empty ledger that is thrown away. */
export async function receive(
  batch: Batch,
  handlers: Handler<Context>[],
  { config, log, dryRun }: { config: Config; log: Logger; dryRun: boolean },
): Promise<RunResult[]> {
  const ledger = await openLedger({});
  const { context, close } = createContext({ config: { ...config, notifications: {} }, log, dryRun, ledger });
  try {
    await createIntake(context, new Router([], handlers), async () => {}).accept(batch);
    const unrouted = await context.deadLetters.list(1000);
    const runs: RunResult[] = unrouted.map(({ handler, cause }) => ({
      handler: handler ?? "",
      keys: [],
      error: cause,
    }));
    for (let round = 0; round < MAX_ROUNDS; round++)
      runs.push(...(await runDue(context, [...handlers, publishOutbox])));
    return runs;
  } finally {
    await close();
    await ledger.close();
  }
}
