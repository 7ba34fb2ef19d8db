import { onTestFinished } from "vitest";
import { createLogger } from "../../src/base/log.ts";
import { parseConfig } from "../../src/config/load.ts";
import { createContext } from "../../src/daemon/context.ts";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";

/** Vigil's parts over a sandbox, with no consumer and no jobs running: a daemon that lags for ever. */
export async function idleVigil(postgres, { sandbox = {}, settings = {}, gms: shared, dryRun = false } = {}) {
  const gms = shared ?? (await startSandbox(sandbox));
  const ledgerSettings = postgres ? { postgres: { url: await postgres.freshDatabase() } } : {};
  const config = parseConfig({ datahub: { server: gms.url }, ...ledgerSettings, ...settings });
  const ledger = await openLedger({ postgres: config.postgres });
  const { context, close } = createContext({ config, ledger, log: createLogger("silent"), dryRun });
  onTestFinished(() => close().then(() => Promise.all([ledger.close(), shared ?? gms.close()])));
  await context.outbox.defineVocabulary();
  return { ...context, context, gms };
}
