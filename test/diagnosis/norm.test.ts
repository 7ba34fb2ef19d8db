import fc from "fast-check";
import { expect, it } from "vitest";
import { confidenceInFault } from "../../src/diagnosis/confidence.ts";
import { BAR, centerOn, learnNorm, runsOf, surprise } from "../../src/diagnosis/norm.ts";
import { chanceFrom } from "./world.ts";

const noisy = (seed: number, level: (day: number) => number) => {
  const { normal } = chanceFrom(seed);
  return Array.from({ length: 63 }, (_, day) => ({ day, value: level(day) + normal() }));
};
const surpriseOf = (points, day: number, value: number) => {
  const norm = learnNorm(points);
  return surprise(norm, value - centerOn(norm, day));
};

it("learns a weekly cycle of any shape", () => {
  const week = fc.array(fc.integer({ min: -100, max: 100 }), { minLength: 7, maxLength: 7 });
  fc.assert(
    fc.property(fc.nat(), week, fc.integer({ min: 63, max: 69 }), (seed, levels, day) => {
      const points = noisy(seed, (one) => levels[one % 7]);
      expect(surpriseOf(points, day, levels[day % 7])).toBeLessThan(2.5);
      expect(surpriseOf(points, day, levels[day % 7] + 20)).toBeGreaterThan(BAR);
    }),
  );
});

it("is not taught by a fault in the last three weeks of its own history", () => {
  fc.assert(
    fc.property(fc.nat(), fc.integer({ min: 1, max: 21 }), (seed, length) => {
      expect(
        surpriseOf(
          noisy(seed, (day) => (day >= 63 - length ? 50 : 0)),
          63,
          50,
        ),
      ).toBeGreaterThan(BAR);
    }),
  );
});

it("expects what has happened twice, and not what has happened once", () => {
  expect(
    surpriseOf(
      noisy(1, (day) => (day % 30 === 5 ? 50 : 0)),
      65,
      50,
    ),
  ).toBe(0);
  expect(
    surpriseOf(
      noisy(1, (day) => (day === 5 ? 50 : 0)),
      65,
      50,
    ),
  ).toBeGreaterThan(BAR);
});

it("never adds small surprises up to a fault, however many", () => {
  fc.assert(
    fc.property(fc.array(fc.double({ min: 0, max: 3.4, noNaN: true }), { maxLength: 100 }), (surprises) => {
      expect(
        runsOf([...surprises.keys()], (day) => ({ day, surprise: surprises[day], observed: 0, expected: 0 })),
      ).toEqual([]);
    }),
  );
});

it("gives more confidence for stronger evidence, and less when an input is unseen", () => {
  const strength = fc.double({ min: 1, max: 100, noNaN: true });
  fc.assert(
    fc.property(strength, strength, (a, b) => {
      const [weak, strong] = [Math.min(a, b), Math.max(a, b)].map((one) =>
        confidenceInFault({ strength: one } as never, 0),
      );
      expect(weak >= 0.75 && weak <= strong && strong <= 0.99).toBe(true);
      expect(confidenceInFault({ strength: a } as never, 1)).toBeLessThan(weak);
    }),
  );
});
