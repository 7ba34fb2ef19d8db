import { range } from "es-toolkit";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { MonitoredConnection } from "../../src/warehouse/health.ts";

const MINUTE = 60_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const answers = async () => [];
const failing = (fields) => () => Promise.reject(Object.assign(new Error("refused"), fields));

/** A warehouse whose `describe` and `query` a test can replace at any time. */
function warehouseWith(behaviour, platform = "postgres") {
  const kind = platform === "redshift" ? "postgres" : platform;
  const engine = { describe: answers, query: answers, ...behaviour };
  const describe = vi.fn(() => engine.describe());
  const open = async () => ({ describe, query: () => engine.query() });
  const connection = new MonitoredConnection(kind, { platform, timeout: MINUTE, concurrency: 4 }, open);
  const read = () => connection.read((opened) => opened.describe({}).then(() => opened.query(""))).catch(() => {});
  /** Checks as often as an open page asks. */
  const watchFor = async (minutes) => {
    for (const _ of range(20 * minutes)) {
      void connection.check();
      await vi.advanceTimersByTimeAsync(3000);
    }
  };
  return { engine, describe, connection, read, watchFor };
}

it("an idle warehouse is checked once a minute, and is seen to go and to come back", async () => {
  const { engine, describe, connection, watchFor } = warehouseWith({});
  await watchFor(10);
  expect([describe.mock.calls.length, connection.problem]).toEqual([10, undefined]);
  engine.describe = failing({ code: "ECONNREFUSED" });
  await watchFor(1);
  expect(connection.problem).toBe("cannot be reached: refused");
  engine.describe = answers;
  await watchFor(1);
  expect(connection.problem).toBeUndefined();
});

it.each(["snowflake", "bigquery", "duckdb", "redshift"])(
  "%s is never checked, and is judged by real reads",
  async (name) => {
    const { describe, connection, read, watchFor } = warehouseWith({ describe: failing({ code: "ECONNRESET" }) }, name);
    await watchFor(2);
    expect([describe.mock.calls.length, connection.triedAt]).toEqual([0, undefined]);
    await read();
    expect(connection.problem).toBe("cannot be reached: refused");
  },
);

it("checks keep to the pauses after a refused login", async () => {
  const { describe, connection, watchFor } = warehouseWith({ describe: failing({ code: "28P01" }) });
  await watchFor(60);
  expect([describe.mock.calls.length, connection.problem]).toEqual([2, "refused the login"]);
});

it.each([
  ["a forbidden table", { describe: failing({ code: "42501" }) }],
  ["a query that fails", { query: failing({ code: "57014" }) }],
])("%s is no outage", async (_, behaviour) => {
  const { connection, read } = warehouseWith(behaviour);
  await read();
  expect(connection.problem).toBeUndefined();
});

it("a check does not clear the warning about queries that hang", async () => {
  const { connection, read, watchFor } = warehouseWith({ query: () => new Promise(() => {}) });
  for (const _ of range(3)) void read();
  await watchFor(6);
  expect(connection.problem).toBe("is not answering");
});
