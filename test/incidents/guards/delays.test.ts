import fc from "fast-check";
import { expect, test } from "vitest";
import { afterSighting, learnedDelay, NO_ARRIVALS } from "../../../src/incidents/guards/delays.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const EVERY = 15 * MINUTE;

/** Runs a guard every quarter of an hour over a daily table, whose day n arrives `delays[n]` after it ends. */
function watched(delays, { awake = () => true, healthy = true } = {}) {
  let arrivals = NO_ARRIVALS;
  for (let now = DAY; now < (delays.length + 1) * DAY; now += EVERY) {
    const endsAt = delays.findLastIndex((delay, day) => (day + 1) * DAY + delay <= now) * DAY + DAY;
    if (awake(now)) arrivals = afterSighting(arrivals, { endsAt, now, cadence: "daily", healthy, everyMs: EVERY });
  }
  return arrivals;
}

const mornings = fc.array(fc.integer({ min: 6 * HOUR - 20 * MINUTE, max: 6 * HOUR + 20 * MINUTE }), {
  minLength: 5,
  maxLength: 20,
});

test("a table that loads each morning is allowed its jitter, and is late by the end of the morning", () => {
  fc.assert(
    fc.property(mornings, (delays) => {
      const allowed = learnedDelay(watched(delays), "daily");
      expect(allowed).toBeGreaterThan(6 * HOUR + 20 * MINUTE);
      expect(allowed).toBeLessThan(8 * HOUR);
    }),
  );
});

test("no load that was learned from would have been late", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 23 * HOUR }), { minLength: 5, maxLength: 15 }), (delays) => {
      expect(learnedDelay(watched(delays), "daily")).toBeGreaterThan(Math.max(...delays));
    }),
  );
});

test("nothing is learned from a few loads, from late ones, or from those that came while Vigil was down", () => {
  const week = Array(7).fill(6 * HOUR);
  expect(learnedDelay(watched(week.slice(0, 4)), "daily")).toBeUndefined();
  expect(watched(week, { healthy: false }).delays).toEqual([]);
  expect(watched(week, { awake: (now) => now % DAY > 12 * HOUR }).delays).toEqual([]);
});

test("hours that arrive in a batch are timed from the first of them", () => {
  const before = { latest: { endsAt: 0, seenAt: 6 * HOUR }, delays: [] };
  const sighting = { endsAt: 6 * HOUR, now: 6 * HOUR + EVERY, cadence: "hourly", healthy: true, everyMs: EVERY };
  expect(afterSighting(before, sighting).delays).toEqual([5 * HOUR + EVERY]);
});
