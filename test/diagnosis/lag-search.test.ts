import fc from "fast-check";
import { expect, it } from "vitest";
import { searchLag } from "../../src/diagnosis/observe/lag-search.ts";

const distances = fc.array(fc.double({ min: 0.02, max: 3, noNaN: true }), { minLength: 22, maxLength: 22 });

async function search(landscape, lag, options) {
  const tried = [];
  const found = await searchLag({ onTime: landscape[0], ...options }, async (days) => {
    tried.push(days);
    return days === lag ? 0 : landscape[days];
  });
  return { found, tried };
}

it("a thorough search finds the lag at which a build matches, however uneven the way there", () =>
  fc.assert(
    fc.asyncProperty(distances, fc.integer({ min: 1, max: 21 }), async (landscape, lag) => {
      const { found, tried } = await search(landscape, lag, { thorough: true });
      expect([found, tried.length]).toEqual([lag, lag]);
    }),
  ));

it("a failing guard confirms its lag with one query, however long it has become", () =>
  fc.assert(
    fc.asyncProperty(distances, fc.integer({ min: 1, max: 400 }), async (landscape, lag) => {
      expect(await search(landscape, lag, { thorough: false, known: lag })).toEqual({ found: lag, tried: [lag] });
    }),
  ));

it("a small difference that a lag makes worse costs one query", async () => {
  expect(await search([0.002, 0.1], null, { thorough: true })).toEqual({ found: undefined, tried: [1] });
});
