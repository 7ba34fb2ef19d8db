import { mean, range, sum } from "es-toolkit";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { dayOf, isCommonHoliday } from "../../src/base/dates.ts";
import { confidenceInFault } from "../../src/diagnosis/confidence.ts";
import { differencesFrom } from "../../src/diagnosis/stats/differences.ts";
import { findEpisode } from "../../src/diagnosis/stats/episodes.ts";
import { changePoint, robustStats, zScore } from "../../src/diagnosis/stats/robust.ts";
import { SIGNIFICANCE } from "../../src/diagnosis/thresholds.ts";
import { chanceFrom } from "./world.ts";

const DAYS = range(70);
const noisy = (seed, level) => {
  const { normal } = chanceFrom(seed);
  const values = range(80).map((day) => level(day) + normal());
  return (day) => values[day];
};

describe("robust statistics", () => {
  it("learn a weekly cycle of any shape", () => {
    const week = fc.array(fc.integer({ min: -100, max: 100 }), { minLength: 7, maxLength: 7 });
    fc.assert(
      fc.property(fc.nat(), week, fc.integer({ min: 70, max: 76 }), (seed, levels, day) => {
        const usual = robustStats(
          noisy(seed, (one) => levels[one % 7]),
          DAYS,
        );
        expect(zScore(levels[day % 7] - usual.center(day), usual)).toBeLessThan(SIGNIFICANCE.inRunZ);
        expect(zScore(levels[day % 7] + 20 - usual.center(day), usual)).toBeGreaterThan(SIGNIFICANCE.z);
      }),
    );
  });

  it("find a step wherever it is", () => {
    fc.assert(
      fc.property(fc.nat(), fc.integer({ min: 10, max: 69 }), (seed, at) => {
        expect(changePoint(DAYS.map(noisy(seed, (day) => (day >= at ? 30 : 0))), 10)).toBe(at);
      }),
    );
  });
});

describe("an episode", () => {
  const episodeIn = (series, timeline = {}) =>
    findEpisode(
      { periods: DAYS, recentFrom: 63, referenceLength: 70, ...timeline },
      {
        series,
        learn(reference) {
          const usual = robustStats(series, reference);
          return (day) => {
            const size = Math.abs(series(day) - usual.center(day));
            return size >= 10 ? { z: zScore(size, usual), size, observed: series(day), expected: 0 } : undefined;
          };
        },
      },
    );
  const onset = fc.integer({ min: 10, max: 69 });

  it("starts on the fault's first day, however much of the history the fault fills", () => {
    fc.assert(
      fc.property(fc.nat(), onset, (seed, at) => {
        expect(episodeIn(noisy(seed, (day) => (day >= at ? 40 : 0)))?.days).toEqual(range(at, 70));
      }),
    );
  });

  it("is not found in noise, in a fault that is over, or in one that was accepted", () => {
    fc.assert(
      fc.property(fc.nat(), fc.integer({ min: 10, max: 55 }), (seed, at) => {
        expect(episodeIn(noisy(seed, () => 0))).toBeUndefined();
        expect(episodeIn(noisy(seed, (day) => (day >= at && day < at + 6 ? 40 : 0)))).toBeUndefined();
        expect(
          episodeIn(
            noisy(seed, (day) => (day >= at ? 40 : 0)),
            { acceptedThrough: at },
          ),
        ).toBeUndefined();
      }),
    );
  });

  it("is a habit after two precedents, and not after one", () => {
    const spikes = (...days) => noisy(1, (day) => (days.includes(day) ? 40 : 0));
    expect([episodeIn(spikes(20, 68))?.days, episodeIn(spikes(20, 45, 68))]).toEqual([[68], undefined]);
  });
});

describe("two profiles", () => {
  const compared = { columns: [{ name: "x", role: "measure" }], segments: [] };
  const deviation = (values) => Math.sqrt(mean(values.map((value) => (value - mean(values)) ** 2)));
  const profileOf = (values) => {
    const logs = values.map(Math.log);
    const x = {
      count: values.length,
      mean: mean(values),
      deviation: deviation(values),
      logMean: mean(logs),
      logDeviation: deviation(logs),
    };
    return { day: 0, rows: values.length, columns: { x } };
  };
  const values = fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 100, maxLength: 200, size: "max" });
  const inValues = (actual, ...others) =>
    sum(
      differencesFrom(compared, profileOf(actual), others.map(profileOf)).map(({ kind, size }) =>
        kind === "rows" ? 0 : Math.abs(size),
      ),
    );

  it("hardly differ in their values for the lack of one row, however extreme it is", () => {
    fc.assert(
      fc.property(
        values,
        (all) => void expect(inValues(all.toSorted((a, b) => b - a).slice(1), all)).toBeLessThan(0.05),
      ),
    );
  });

  it("differ after any change of unit, unless the table lies between two punctual builds", () => {
    fc.assert(
      fc.property(values, fc.double({ min: 1.1, max: 1000, noNaN: true }), (all, factor) => {
        const scaled = (by) => all.map((value) => value * by);
        expect(inValues(scaled(factor), all)).toBeGreaterThan(0.05);
        expect(inValues(scaled(factor), all, scaled(2 * factor))).toBeLessThan(1e-9);
      }),
    );
  });
});

it("knows Easter", () => {
  const holidays = ["2011-04-22", "2011-04-25", "2024-03-31", "2027-03-28", "2038-04-25", "2027-01-01"];
  expect(
    [...holidays, "2011-04-21", "2011-04-26", "2027-04-04"].filter((date) => isCommonHoliday(dayOf(date))),
  ).toEqual(holidays);
});

it("gives more confidence for stronger evidence, and less for an input that is out of sight", () => {
  fc.assert(
    fc.property(fc.double({ min: 1, max: 50, noNaN: true }), (strength) => {
      const [sure, surer] = [strength, 2 * strength].map((one) => confidenceInFault({ strength: one }, 0));
      expect([sure >= 0.75, surer >= sure, surer < 1, confidenceInFault({ strength }, 1) < sure]).toEqual([
        true,
        true,
        true,
        true,
      ]);
    }),
  );
});
