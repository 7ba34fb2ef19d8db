import { range } from "es-toolkit";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { currentSignal } from "../../src/base/cancellation.ts";
import { parseConfig } from "../../src/config/load.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const timesOut = () => after(MINUTE).then(() => Promise.reject(new Error("timeout expired")));
const answers = async () => [];
const failing = (fields) => () => Promise.reject(Object.assign(new Error("refused"), fields));

/** A warehouse whose `describe` and `query` a test can replace at any time. Reads are those of a job by default. */
function warehouseWith(behaviour, settings = {}) {
  const engine = { describe: answers, query: answers, ...behaviour };
  const calls = { describe: 0, query: 0 };
  const counted = (name) => (argument) => ++calls[name] && engine[name](argument);
  const connect = () => ({ describe: counted("describe"), query: counted("query") });
  const config = parseConfig({ warehouses: [{ platform: "postgres", url: "postgres://db/shop", ...settings }] });
  const warehouses = openWarehouses(config, { postgres: async () => ({ connect }) });
  const queries = async ({ describe, query }, name) => {
    await describe(name);
    await query(name.table);
    return query(name.table);
  };
  /** `outcome` is filled in when the read ends. */
  const read = (table = "t", signal = new AbortController().signal) => {
    const urn = datasetUrn("postgres", `shop.public.${table}`);
    const state = {};
    currentSignal
      .run(signal ?? undefined, () => warehouses.read(urn, queries))
      .then((result) => Object.assign(state, { outcome: result.failure ?? "read", why: result.unprobed?.why }));
    return state;
  };
  const problems = () => warehouses.health().flatMap(({ problem }) => problem ?? []);
  return { engine, calls, read, problems };
}

const outcomesOf = (reads) => [...new Set(reads.map(({ outcome }) => outcome))];

it.each([
  ["takes no connection", { describe: timesOut }, 1],
  ["finishes no query", { query: timesOut }, 1],
  ["has a driver that never returns", { describe: () => new Promise(() => {}) }, 2.1],
])("a warehouse that %s holds its callers once, and is read again when it is back", async (_, behaviour, minutes) => {
  const { engine, calls, read, problems } = warehouseWith(behaviour);
  const first = range(200).map(() => read());
  await vi.advanceTimersByTimeAsync(minutes * MINUTE + 5000);
  const later = range(200).map(() => read());
  await vi.advanceTimersByTimeAsync(5000);
  expect([outcomesOf([...first, ...later]), problems()]).toEqual([
    ["transient"],
    ["the postgres warehouse is not answering"],
  ]);
  expect(calls.describe).toBeLessThanOrEqual(8);

  Object.assign(engine, { describe: answers, query: answers });
  await vi.advanceTimersByTimeAsync(3 * MINUTE);
  const back = range(20).map(() => read());
  await vi.advanceTimersByTimeAsync(0);
  expect([outcomesOf(back), problems()]).toEqual([["read"], []]);
});

it("one table that always times out does not cost the slow tables behind it their turn", async () => {
  const query = (table) => (table === "giant" ? timesOut() : after(50_000).then(answers));
  const { read, problems } = warehouseWith({ query }, { concurrency: 1 });
  const reads = ["giant", "a", "giant", "b", "giant", "c"].map((table) => read(table));
  await vi.advanceTimersByTimeAsync(10 * MINUTE);
  expect(reads.map(({ outcome }) => outcome)).toEqual(["transient", "read", "transient", "read", "transient", "read"]);
  expect(problems()).toEqual([]);
});

it("a read ends with its job, and sends no further query", async () => {
  const { calls, read } = warehouseWith({ query: () => after(10_000).then(answers) }, { concurrency: 1 });
  const job = new AbortController();
  const reads = [read("a", job.signal), read("b", job.signal)];
  await vi.advanceTimersByTimeAsync(1000);
  job.abort();
  await vi.advanceTimersByTimeAsync(0);
  expect(outcomesOf(reads)).toEqual(["transient"]);
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect(calls).toEqual({ describe: 1, query: 1 });
});

it.each([
  ["Postgres", { code: "28P01" }],
  ["PgBouncer", { code: "08P01", message: "SASL authentication failed" }],
  ["MySQL", { code: "ER_ACCESS_DENIED_ERROR", sqlState: "28000" }],
  ["Snowflake", { code: "390100" }],
  ["BigQuery", { message: "invalid_grant: Invalid JWT Signature." }],
])("a login that %s refuses is tried five times on the first day, and when a person asks", async (_, refusal) => {
  const { engine, calls, read, problems } = warehouseWith({ describe: failing(refusal) });
  const reads = [];
  for (const _ of range(DAY / (5 * MINUTE))) {
    reads.push(...range(6).map(() => read()));
    await vi.advanceTimersByTimeAsync(5 * MINUTE);
  }
  expect([calls.describe, outcomesOf(reads), problems()]).toEqual([
    5,
    ["permanent"],
    ["the postgres warehouse refused the login"],
  ]);

  engine.describe = answers;
  const asked = read("t", null);
  await vi.advanceTimersByTimeAsync(0);
  const next = read();
  await vi.advanceTimersByTimeAsync(0);
  expect([outcomesOf([asked, next]), problems()]).toEqual([["read"], []]);
});

it.each([
  ["describe", { errors: [{ reason: "accessDenied" }], code: 403 }],
  ["describe", { code: "002003", sqlState: "02000" }],
  ["query", { errors: [{ reason: "bytesBilledLimitExceeded" }] }],
  ["query", { code: "ER_ACCESS_DENIED_ERROR", sqlState: "28000" }],
])("a %s that fails with %j is permanent for its table alone", async (call, refusal) => {
  const refuse = (name) => ((name.table ?? name) === "secret" ? failing(refusal)() : answers());
  const { read } = warehouseWith({ [call]: refuse }, { concurrency: 1 });
  const reads = [read("secret"), read("open")];
  await vi.advanceTimersByTimeAsync(0);
  expect(outcomesOf(reads)).toEqual(["permanent", "read"]);
});
