import pTimeout from "p-timeout";
import { InputError, UnavailableError } from "../../base/errors.ts";
import type { Services } from "../../services.ts";
import type { Memory } from "../model.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import { dated } from "../rules/reasons.ts";
import { type Amendment, type CheckOutput, expiryOf } from "./api.ts";
import { type CheckRun, CheckRunner } from "./execute.ts";
import { type Check, type CheckedMemory, isPastDate, withDateAndCheck } from "./model.ts";
import { resolveCheck } from "./query.ts";
import { stepAfter } from "./schedule.ts";
import { loadStates, saveResults, takeQuota } from "./store.ts";
import { checkOutputOf } from "./views.ts";

// Runs a check while its caller waits: when a memory is recorded or amended, and when someone vouches for it.

/** MCP clients give up after a minute. */
const WAIT_MS = 20_000;

const FAILED =
  "the query did not give the expected answer, so nothing was saved. It must return exactly one row, with a number or a boolean that is within the tolerance of expect. Run it yourself, then correct the claim or the check";

/** The HTTP server answers with its `statusCode`. */
class QuotaError extends Error {
  override name = "QuotaError";
  readonly statusCode = 429;
}

export interface Proof {
  /** The memory to save. It is equal to the one given if nothing has changed. */
  memory: Memory;
  /** Call it once the memory is saved. It saves the run, if there was one, and says how the check stands. */
  settle(): Promise<CheckOutput>;
}

async function runNow({ warehouses }: Services, check: Check): Promise<CheckRun> {
  const [at, waiting] = [Date.now(), new AbortController()];
  const why = `the warehouse did not answer within ${WAIT_MS / 1000} s`;
  const [run] = await pTimeout(new CheckRunner(warehouses).run([check], waiting.signal), {
    milliseconds: WAIT_MS,
    fallback: (): CheckRun[] => [{ at, outcome: "unknown", why, failure: "transient" }],
  });
  waiting.abort();
  return run as CheckRun;
}

/** Even pass or fail answers a question about the data, and enough of them give any value away. */
async function spendQuota({ ledger, warehouses, config }: Services, { tables }: Check): Promise<void> {
  const { per_hour } = config.memories.checks;
  const connection = warehouses.connectionOf(tables[0] as string);
  const seconds = connection && (await takeQuota(ledger, connection.id, per_hour));
  if (seconds === undefined) return;
  throw new QuotaError(
    `check: this warehouse's ${per_hour} checks an hour are used up (memories.checks.per_hour). Try again in ${Math.ceil(seconds / 60)} min, or leave the check out`,
  );
}

function proofOf(services: Services, memory: Memory, run?: CheckRun): Proof {
  const { ledger, config } = services;
  const settle = async (): Promise<CheckOutput> => {
    if (run) {
      const [now, settings] = [Date.now(), config.memories.checks];
      const step = stepAfter({ failingSince: null, streak: null }, run, now, settings);
      const result = { memory: memory as CheckedMemory, requests: 0, run, step };
      await saveResults(ledger, [result], now + settings.retry_after);
    }
    return checkOutputOf(ledger, memory);
  };
  return { memory, settle };
}

/** Whether its check keeps it expired, or has failed once and is about to be run again. */
async function isFailing({ ledger }: Services, { urn, check }: Memory): Promise<boolean> {
  if (!check) return false;
  return check.failingSince !== null || (await loadStates(ledger, [urn])).get(urn)?.streak?.outcome === "fail";
}

function futureDate(text: string): number {
  const now = Date.now();
  const expiresAt = expiryOf(text, now);
  if (expiresAt <= now) throw new InputError(`expiresAt: ${dated(expiresAt)} has passed, for it is now ${dated(now)}`);
  return expiresAt;
}

/**
 * Runs a check that someone has given, and refuses one that fails or can never run. An outage loses no memory, but
 * neither does it lift a failure: that takes a pass.
 */
async function requireSound(services: Services, check: Check, replacesFailure: boolean): Promise<CheckRun> {
  const run = await runNow(services, check);
  if (run.outcome === "fail") throw new InputError(`check: ${FAILED}`);
  if (run.outcome !== "unknown") return run;
  const cause = `check: it could not be run, so nothing was saved: ${run.why}`;
  if (run.failure === "permanent") {
    const dialect = services.warehouses.connectionOf(check.tables[0] as string)?.kind;
    throw new InputError(`${cause}. Run it on ${dialect} yourself to see the full error`);
  }
  if (replacesFailure) throw new UnavailableError(cause);
  return run;
}

/** Gives a memory a date and a check, or takes them away. `view` must hold its dependencies and their siblings. */
export async function amended(
  services: Services,
  memory: Memory,
  given: Amendment,
  view: CatalogView,
  { metered }: { metered: boolean },
): Promise<Proof> {
  const kept = given.expiresAt === null ? undefined : memory.expiresAt;
  const expiresAt = given.expiresAt ? futureDate(given.expiresAt) : kept;
  if (!given.check) {
    const check = given.check === null ? undefined : memory.check;
    return proofOf(services, withDateAndCheck(memory, { expiresAt, check }, Date.now()));
  }
  const check = await resolveCheck(services.warehouses, given.check, memory.dependsOn, view);
  if (metered) await spendQuota(services, check);
  const run = await requireSound(services, check, await isFailing(services, memory));
  return proofOf(services, withDateAndCheck(memory, { expiresAt, check }, Date.now()), run);
}

/**
 * Applies the date and check of a recording to a memory that is new or was recorded before. What is left out stays, so
 * the claim is refused while its old date has passed or its old check still fails.
 */
export async function proveRecording(
  services: Services,
  memory: Memory,
  given: Amendment,
  view: CatalogView,
  metered: boolean,
): Promise<Proof> {
  if (!given.expiresAt && isPastDate(memory, Date.now()))
    throw new InputError(`${memory.urn} has the same claim, and its expiry date has passed: give a new expiresAt`);
  const check = given.check ?? ((await isFailing(services, memory)) ? memory.check : undefined);
  return amended(services, memory, { expiresAt: given.expiresAt, check }, view, { metered });
}

/** Refuses to let someone vouch for a memory against its date or its check. A failing check gets another run first. */
export async function proveVouching(services: Services, memory: Memory): Promise<Proof> {
  const { urn, expiresAt, check } = memory;
  if (isPastDate(memory, Date.now()))
    throw new InputError(
      `the expiry date of ${urn} has passed: move or remove it with "vigil memory amend" and --expires-at or --no-expiry`,
    );
  if (!check || !(await isFailing(services, memory))) return proofOf(services, memory);
  const run = await runNow(services, check);
  if (run.outcome !== "pass") {
    const state = run.outcome === "unknown" ? `has failed, and cannot be run now (${run.why})` : "still fails";
    throw new InputError(
      `the check of ${urn} ${state}: repair the data, or replace or remove the check with "vigil memory amend" and --check or --no-check`,
    );
  }
  const passing = { ...check, failingSince: null };
  return proofOf(services, withDateAndCheck(memory, { expiresAt, check: passing }, Date.now()), run);
}
