import { range, uniq } from "es-toolkit";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { guards } from "../../../src/config/metrics.ts";
import { learnedBy, newGuard } from "../../../src/incidents/guard.ts";
import { dueTimeOf } from "../../../src/incidents/guard-schedule.ts";
import { afterRun } from "../../../src/incidents/guards/run.ts";
import { guardEntry } from "../../../src/incidents/guards/write-back.ts";
import { table } from "../../support/catalog.ts";

// These tests move a simulated clock from each run to the next that the guard asks for.

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const START = 20_000 * DAY + 13 * HOUR;
/** A run starts this long after its time. */
const QUEUED = 3000;
const UNSCHEDULED = { cadence: "static", evidence: {}, latestPeriod: null, nextPeriod: null };

/** The check of a table whose period n, counted from START, arrives `delayOf(n)` after it ends. */
function loading(delayOf, { period = DAY, cadence = "daily", offset = 0 } = {}) {
  const origin = Math.floor(START / period) * period + offset;
  return (now, delay = period) => {
    let endsAt = Math.floor((now - offset) / period) * period + offset;
    while (endsAt > origin - period && endsAt + delayOf((endsAt - origin) / period) > now) endsAt -= period;
    const dueAt = endsAt + period + delay;
    const evidence = { threshold_hours: Math.round(((dueAt - endsAt) / HOUR) * 10) / 10 };
    const result = now < dueAt ? { status: "pass" } : { status: "fail", finding: { failureClass: "stale" } };
    return { ...result, cadence, evidence, latestPeriod: { endsAt }, nextPeriod: { endsAt: endsAt + period, dueAt } };
  };
}

function simulate(checkAt, days, settings = {}, start = START) {
  const runs = [];
  let stored = { body: newGuard(table("shop.orders"), start), schedule: null };
  for (let now = start; now < START + days * DAY; now = stored.schedule.nextRunAt + QUEUED) {
    const check = checkAt(now, learnedBy(stored.body).delayMs);
    stored = afterRun(stored, check, now, guards.parse(settings));
    runs.push({
      now,
      day: Math.floor((now - START) / DAY),
      check,
      guard: stored.body,
      delay: learnedBy(stored.body).delayMs,
    });
  }
  return runs;
}

const perDay = (runs, from, to) => runs.filter(({ day }) => day >= from && day < to).length / (to - from);
const failures = (runs) => runs.filter(({ check }) => check.status !== "pass");
const gapsOf = (runs) => runs.slice(1).map(({ now }, n) => now - runs[n].now);
const anyDelay = fc.integer({ min: MINUTE, max: 21 * HOUR });
const anyOffset = fc.constantFrom(0, 5 * HOUR, 5.5 * HOUR);

describe("a daily table", () => {
  test("is probed a handful of times a day while its delay is learned, and then about once", () => {
    fc.assert(
      fc.property(anyDelay, anyOffset, (delay, offset) => {
        const runs = simulate(
          loading(() => delay, { offset }),
          90,
        );
        expect(failures(runs)).toEqual([]);
        expect(perDay(runs, 0, 7)).toBeLessThan(5);
        expect(runs.find(({ day }) => day === 8).delay).toBeGreaterThan(delay);
        expect(perDay(runs, 30, 90)).toBeLessThan(1.5);
      }),
      { numRuns: 60 },
    );
  });

  test.each(["15m", "2h", "1d"])("has a delay that does not creep in a year, with a shortest gap of %s", (every) => {
    const runs = simulate(
      loading(() => 6 * HOUR - MINUTE),
      365,
      { every },
    );
    expect(runs.at(-1).delay).toBeLessThanOrEqual(runs.find(({ day }) => day === 30).delay);
    expect(Math.min(...gapsOf(runs))).toBeGreaterThanOrEqual(guards.parse({ every }).every);
  });

  test("is allowed its jitter, and is late by the middle of the morning", () => {
    const mornings = fc.array(fc.integer({ min: -20, max: 20 }), { minLength: 122, maxLength: 122 });
    fc.assert(
      fc.property(mornings, (minutes) => {
        const runs = simulate(
          loading((day) => 6 * HOUR + minutes[day] * MINUTE),
          120,
        );
        expect(failures(runs)).toEqual([]);
        expect(runs.at(-1).delay).toBeLessThanOrEqual(8 * HOUR);
        expect(perDay(runs, 30, 120)).toBeLessThan(2.5);
      }),
      { numRuns: 30 },
    );
  });

  test("has a shorter delay once its loads come earlier", () => {
    const runs = simulate(
      loading((day) => (day < 30 ? 14 : 3) * HOUR),
      80,
    );
    expect([runs.find(({ day }) => day === 29).delay, runs.at(-1).delay]).toEqual([15 * HOUR, 4 * HOUR]);
  });

  test("has a longer delay once its loads have drifted later", () => {
    const runs = simulate(
      loading((day) => 3 * HOUR + day * 5 * MINUTE),
      60,
    );
    expect(failures(runs)).toEqual([]);
    expect(runs.at(-1).delay).toBeGreaterThan(8 * HOUR);
  });

  test("is checked when each load is due, even if the load was seen before that", () => {
    const runs = simulate(
      loading(() => 6 * HOUR - MINUTE),
      60,
    ).filter(({ day }) => day >= 30);
    expect(runs.filter(({ now }) => now % DAY === 7 * HOUR + QUEUED)).toHaveLength(30);
  });

  test("that stops fails no later than its assertion states", () => {
    fc.assert(
      fc.property(anyDelay, anyOffset, fc.integer({ min: 1, max: 30 }), (delay, offset, stop) => {
        const runs = simulate(
          loading((day) => (day < stop ? delay : Number.POSITIVE_INFINITY), { offset }),
          stop + 3,
        );
        const [failed] = failures(runs);
        const { guard } = runs[runs.indexOf(failed) - 1];
        const { multiple } =
          guardEntry(guard).intents[1].aspects.assertionInfo.freshnessAssertion.schedule.fixedInterval;
        const age = failed.now - QUEUED - failed.check.latestPeriod.endsAt;
        expect(age).toBeLessThanOrEqual(multiple * HOUR);
        expect(age).toBeGreaterThan((multiple - 1) * HOUR);
      }),
      { numRuns: 60 },
    );
  });
});

test("tables that load within the same hour, and were first guarded at different times, run together", () => {
  const times = [5, 25, 55].map((minutes, n) =>
    simulate(
      loading(() => 6 * HOUR + minutes * MINUTE),
      60,
      {},
      START + n * 97 * MINUTE,
    )
      .filter(({ day }) => day >= 30)
      .map(({ now }) => now),
  );
  expect(uniq(times.flat())).toEqual(times[0]);
});

test("an hourly table is probed about once an hour", () => {
  const runs = simulate(
    loading(() => 20 * MINUTE, { period: HOUR, cadence: "hourly" }),
    30,
  );
  expect(failures(runs)).toEqual([]);
  expect(runs.at(-1).delay).toBe(HOUR);
  expect(perDay(runs, 6, 30)).toBeLessThan(36);
});

test("a weekly table is still probed every day", () => {
  const runs = simulate(
    loading(() => 30 * HOUR, { period: 7 * DAY, cadence: "weekly" }),
    70,
  );
  expect(failures(runs)).toEqual([]);
  expect(Math.max(...gapsOf(runs))).toBeLessThanOrEqual(25 * HOUR);
  expect(perDay(runs, 42, 70)).toBeLessThan(1.6);
});

test("a table with no schedule is probed once a day, or as often as max_gap says, and states no freshness", () => {
  const passing = () => ({ ...UNSCHEDULED, cadence: "unknown", status: "pass" });
  const runs = simulate(passing, 10);
  expect(gapsOf(runs).slice(1)).toEqual(Array(9).fill(DAY));
  expect(perDay(simulate(passing, 10, { max_gap: "1h" }), 1, 10)).toBe(24);
  expect(guardEntry(runs.at(-1).guard).intents[1].aspects.assertionInfo.type).toBe("CUSTOM");
});

test.each([
  { status: "fail", finding: {} },
  { status: "unknown", why: "it is away" },
])("a guard whose result is $status backs off from the shortest gap to about four hours", (result) => {
  const runs = simulate(() => ({ ...UNSCHEDULED, ...result }), 10);
  const gaps = gapsOf(runs);
  expect(gaps[0]).toBe(15 * MINUTE + QUEUED);
  expect(Math.max(...gaps)).toBe(4 * HOUR);
  expect([perDay(runs, 0, 1) < 16, perDay(runs, 2, 10)]).toEqual([true, 6]);
});

test("a table that has recovered is watched closely at first, and then once a day", () => {
  const checkAt = (now) => ({ ...UNSCHEDULED, finding: {}, status: now < START + DAY ? "fail" : "pass" });
  const runs = simulate(checkAt, 10).filter(({ check }) => check.status === "pass");
  expect(gapsOf(runs)[0]).toBe(15 * MINUTE + QUEUED);
  expect(range(4, 10).map((day) => perDay(runs, day, day + 1))).toEqual(Array(6).fill(1));
});

test("a clock that is set back makes a guard due, and its next run follows the new clock", () => {
  const check = { ...UNSCHEDULED, status: "fail", finding: {} };
  const settings = guards.parse({});
  const before = afterRun({ body: newGuard(table("shop.orders"), START), schedule: null }, check, START, settings);
  const now = START - 300 * DAY;
  expect(dueTimeOf(before.schedule, now)).toBe(now);
  expect(afterRun(before, check, now, settings).schedule).toEqual({
    ranAt: now,
    nextRunAt: now + 15 * MINUTE,
    backoffSince: now,
  });
});
