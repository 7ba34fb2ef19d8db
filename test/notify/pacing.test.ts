import fc from "fast-check";
import { expect, test } from "vitest";
import { GATHER_MS, LONGEST_GATHER_MS, nextStep, PACE_WINDOW_MS, STORM_MS } from "../../src/notify/pacing.ts";

const settled = { ageMs: 3000, quietMs: 3000, judging: false };
const growing = { ...settled, quietMs: 100 };
const old = { ...settled, ageMs: STORM_MS };

test.each([
  ["a settled cause goes at once", [settled], [], 1],
  ["a growing cause waits", [growing], [], 0],
  ["a quiet cause waits for jobs that may add to it", [{ ...settled, judging: true }], [], 0],
  ["but not for ever", [{ ...growing, ageMs: LONGEST_GATHER_MS }], [], 1],
  ["three causes go one by one", [settled, settled, settled], [], 1],
  ["four go together", [settled, settled, settled, settled], [], 4],
  ["a settled cause waits for company in a storm", [settled, growing], [], 0],
  ["and then goes without the unfinished", [old, old, old, growing], [], 3],
  ["the sixth message waits", [settled], [1, 2, 3, 4, 5], 0],
  ["and takes everything along", [settled, settled], Array(5).fill(31_000), 2],
])("%s", (_, waiting, sent, count) => {
  expect(nextStep(waiting, sent).send?.length ?? 0).toBe(count);
});

test("any hour of causes is all announced, in at most 16 messages", () => {
  const hour = fc.array(fc.integer({ min: 0, max: PACE_WINDOW_MS }), { minLength: 1, maxLength: 300, size: "max" });
  fc.assert(
    fc.property(hour, (times) => {
      let left = times.toSorted((a, b) => a - b);
      const sent = [];
      for (let now = 0; left.length > 0; ) {
        now = Math.max(now, left[0] + GATHER_MS);
        const waiting = left
          .filter((at) => at <= now)
          .map((at) => ({ ageMs: now - at, quietMs: now - at, judging: false }));
        const step = nextStep(
          waiting,
          sent.map((at) => now - at).filter((age) => age < PACE_WINDOW_MS),
        );
        if (step.send) sent.push(now);
        left = left.slice(step.send?.length ?? 0);
        now += step.waitMs ?? 0;
      }
      expect(sent.filter((at) => at <= PACE_WINDOW_MS).length).toBeLessThanOrEqual(16);
      expect(sent.at(-1)).toBeLessThan(PACE_WINDOW_MS + 11 * 60_000);
    }),
  );
});
