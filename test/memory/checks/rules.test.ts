import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { datasetUrn } from "../../../src/datahub/urn.ts";
import { rangeOf } from "../../../src/memory/checks/comparison.ts";
import { compileCheck } from "../../../src/memory/checks/query.ts";
import { stepAfter } from "../../../src/memory/checks/schedule.ts";
import { loadParser } from "../../../src/sql/parse.ts";

const parser = await loadParser();
const ALLOWED = ["shop.public.orders", "shop.public.items", "shop.archive.items"].map((name) =>
  datasetUrn("postgres", name),
);

describe("a check's SQL", () => {
  // biome-ignore format: a table
  test.each([
    ["postgres",  "SELECT 1 FROM orders; SELECT 2 FROM orders",                        /more than one statement/],
    ["postgres",  "DELETE FROM orders",                                                /changes rows/],
    ["postgres",  "DROP TABLE orders",                                                 /not a query/],
    ["postgres",  "INSERT INTO orders SELECT 1 FROM orders",                           /not a SELECT/],
    ["postgres",  "CREATE TABLE copy AS SELECT 1 FROM orders",                         /not a SELECT/],
    ["postgres",  "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT 1 FROM gone",  /changes a table/],
    ["postgres",  "SELECT COUNT(*) INTO copy FROM orders",                             /writes/],
    ["postgres",  "SELECT 1 FROM orders FOR UPDATE",                                   /locks rows/],
    ["postgres",  "SELECT pg_sleep(9) FROM orders",                                    /calls pg_sleep/],
    ["postgres",  "SELECT nextval('ids') FROM orders",                                 /calls nextval/],
    ["postgres",  "SELECT public.own_function(id) FROM orders",                        /calls public.own_function/],
    ["postgres",  "SELECT COUNT(*) FROM orders WHERE id = $1",                         /variable|parsed/],
    ["postgres",  "SELECT COUNT(*) FROM {{ ref('orders') }}",                          /template/],
    ["postgres",  "SELECT COUNT(*) FROM orders) x, (SELECT 1",                         /could not be parsed/],
    ["postgres",  "SELECT COUNT(*) FROM salaries",                                     /reads salaries/],
    ["postgres",  "SELECT COUNT(*) FROM hr.orders",                                    /reads hr.orders/],
    ["postgres",  "SELECT (SELECT MAX(amount) FROM salaries) FROM orders",             /reads salaries/],
    ["postgres",  "WITH orders AS (SELECT * FROM salaries) SELECT COUNT(*) FROM orders", /reads salaries/],
    ["postgres",  "SELECT COUNT(*) FROM orders, pg_catalog.pg_authid",                 /reads pg_catalog.pg_authid/],
    ["postgres",  "SELECT COUNT(*) FROM items",                                        /give its full name/],
    ["postgres",  "SELECT 1",                                                          /reads no table/],
    ["postgres",  "SELECT COUNT(*), COUNT(id) FROM orders",                            /exactly one value/],
    ["postgres",  "SELECT * FROM orders",                                              /exactly one value/],
    ["duckdb",    "SELECT COUNT(*) FROM orders, read_csv('notes.csv')",                /calls read_csv/],
    ["duckdb",    "SELECT COUNT(*) FROM orders, 'notes.csv'",                          /reads a file/],
    ["sqlite",    "SELECT COUNT(*) FROM orders, sqlite_master",                        /reads sqlite_master/],
    ["sqlite",    "SELECT COUNT(*) FROM orders WHERE id IN salaries",                  /cannot be checked/],
    ["mysql",     "SELECT COUNT(*) /*!, SLEEP(9) */ FROM orders",                      /executable comment/],
    ["mysql",     "SELECT @total FROM orders",                                         /variable/],
    ["snowflake", "SELECT COUNT(*) FROM orders, TABLE('salaries')",                    /cannot be checked/],
  ])("is refused on %s: %s", (dialect, sql, why) => {
    expect(compileCheck(parser, sql, dialect, ALLOWED)).toMatchObject({ why: expect.stringMatching(why) });
  });

  test("reads each table by the name that the warehouse gave, whatever the query called it", () => {
    const sql = "\uFEFFselect count(*) -- lines\r\nfrom Orders join archive.items using (id);\r\n";
    const compiled = compileCheck(parser, sql, "postgres", ALLOWED);
    expect(compiled.tables).toEqual([ALLOWED[2], ALLOWED[0]]);
    expect(compiled.sql).toBe("select count(*) from Orders join archive.items using (id)");
    expect(compiled.bound((urn) => ["real", `T${ALLOWED.indexOf(urn)}`])).toContain(
      'from "real"."T0" AS Orders join "real"."T2" AS items',
    );
  });
});

describe("the range that passes", () => {
  const amount = fc.double({ min: 0, max: 1e12, noNaN: true });
  const expectation = fc.record({
    expect: fc.double({ min: -1e15, max: 1e15, noNaN: true }),
    tolerance: amount,
    tolerancePercent: fc.double({ min: 0, max: 1000, noNaN: true }),
  });

  test("holds the expected answer, mirrors with its sign, and never shrinks as a tolerance grows", () => {
    fc.assert(
      fc.property(expectation, amount, (given, more) => {
        const { low, high } = rangeOf(given);
        expect(low <= given.expect && given.expect <= high).toBe(true);
        const mirrored = rangeOf({ ...given, expect: -given.expect });
        expect(mirrored.low === -high && mirrored.high === -low).toBe(true);
        for (const key of ["tolerance", "tolerancePercent"]) {
          const wider = rangeOf({ ...given, [key]: given[key] + more });
          expect(wider.low <= low && wider.high >= high).toBe(true);
        }
      }),
    );
  });

  test("takes a count only if it is exact, however large", () => {
    fc.assert(
      fc.property(fc.maxSafeInteger(), (count) => {
        const { low, high } = rangeOf({ expect: count, tolerance: 0, tolerancePercent: 0 });
        expect([count - 1, count, count + 1].map((one) => low <= one && one <= high)).toEqual([false, true, false]);
      }),
    );
  });
});

describe("the schedule", () => {
  const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
  const SETTINGS = { every: 6 * HOUR, retry_after: 5 * MINUTE };

  test("changes a verdict only on runs that have agreed for retry_after, and never on an unknown one", () => {
    const run = fc.tuple(fc.constantFrom("pass", "fail", "unknown"), fc.integer({ min: 0, max: 8 * MINUTE }));
    fc.assert(
      fc.property(fc.array(run, { maxLength: 30 }), (runs) => {
        let [state, at] = [{ failingSince: null, streak: null }, 0];
        const past = [];
        for (const [outcome, gap] of runs) {
          at += gap;
          past.push({ outcome, at });
          const first = past[past.findLastIndex((one) => one.outcome !== outcome) + 1];
          const isSettled = outcome !== "unknown" && at - first.at >= SETTINGS.retry_after;
          const wasFailing = state.failingSince !== null;
          state = stepAfter(state, { outcome, at }, at, SETTINGS);
          expect(state.failingSince !== null).toBe(isSettled ? outcome === "fail" : wasFailing);
          expect(state.nextRunAt - at).toBeGreaterThanOrEqual(SETTINGS.retry_after);
          expect(state.nextRunAt - at).toBeLessThanOrEqual(SETTINGS.every + SETTINGS.retry_after);
        }
      }),
    );
  });

  test.each([
    ["pass", 4, 4],
    ["unknown", 11, 4],
    ["fail", 11, 0],
  ])(
    "runs a check whose outcome is always %s %i times on the first day and %i on the tenth",
    (outcome, first, tenth) => {
      const times = [];
      for (let state = { failingSince: null, streak: null, nextRunAt: 0 }; state.nextRunAt < 10 * DAY; ) {
        times.push(state.nextRunAt);
        state = stepAfter(state, { outcome, at: state.nextRunAt }, state.nextRunAt, SETTINGS);
      }
      expect([0, 9].map((day) => times.filter((time) => Math.floor(time / DAY) === day).length)).toEqual([
        first,
        tenth,
      ]);
    },
  );
});
