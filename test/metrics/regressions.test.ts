import { range, sortBy } from "es-toolkit";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { metrics } from "../../src/config/metrics.ts";
import { baselineLimits, breaches, directionOf, policyOf } from "../../src/metrics/limits.ts";
import { scan } from "../../src/metrics/regressions.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];
const RULE = policyOf(metrics.parse({ rules: [{ metric: "mape", above: 0.1 }] }), "m", "mape");
const BASELINE = policyOf(metrics.parse({}), "m", "mape");

const seriesOf = (values, step = DAY) => values.map((value, n) => ({ at: (n + 1) * step, value, asOf: null }));
const drawn = (text, step) =>
  seriesOf(
    [...text].map((mark) => ({ ".": 0.05, "~": 0.098, X: 0.15 })[mark]),
    step,
  );
const calm = (count) => range(count).map((n) => 0.05 + 0.002 * Math.sin(n * 1.7));
const together = (points, policy) => scan(points, 0, [], policy).regressions;

/** Delivers batches as the daemon does: every point is kept once, and each scan starts at the earliest new one. */
function delivered(batches, policy, known = []) {
  const kept = new Set();
  for (const batch of batches) {
    const fresh = batch.filter((point) => !kept.has(point));
    for (const point of fresh) kept.add(point);
    if (fresh.length > 0)
      known = scan(sortBy([...kept], ["at"]), Math.min(...fresh.map(({ at }) => at)), known, policy).regressions;
  }
  return known;
}

const anySeries = fc
  .tuple(
    fc.array(fc.constantFrom(0.05, 0.051, 0.049, 0.052, 0.098, 0.15, 0.4), { maxLength: 80, size: "max" }),
    fc.constantFrom(MINUTE, DAY),
  )
  .map(([values, step]) => seriesOf([...calm(14), ...values], step));
const anyPolicy = fc.constantFrom(RULE, BASELINE);
const shuffled = (points) => fc.shuffledSubarray(points, { minLength: points.length });
const singly = (points) => points.map((point) => [point]);

describe("regressions", () => {
  test.each([
    ["....", DAY, 0],
    ["..XXX", DAY, 1],
    ["X.X..X.X", DAY, 1],
    ["XX...XX", DAY, 2],
    ["X...X...X", MINUTE, 3],
    ["X~~~~~X~~~~X", MINUTE, 1],
    ["X~~~X", DAY, 2],
  ])("%s at steps of %d ms has %d", (text, step, count) => {
    expect(together(drawn(text, step), RULE)).toHaveLength(count);
  });

  test("points give the same answer together as one by one", () => {
    fc.assert(
      fc.property(anySeries, anyPolicy, (points, policy) => {
        expect(delivered(singly(points), policy)).toEqual(together(points, policy));
      }),
    );
  });

  test("in any order, regressions never overlap, none is forgotten, and every bad point is in one", () => {
    fc.assert(
      fc.property(anySeries.chain(shuffled), (points) => {
        const found = delivered(singly(points), RULE);
        for (const [n, { from }] of found.slice(1).entries())
          expect(found[n].recoveredAt ?? Infinity).toBeLessThanOrEqual(from);
        for (const { at } of points.filter(({ value }) => value > 0.1))
          expect(found.some(({ from, recoveredAt }) => from <= at && at <= (recoveredAt ?? Infinity))).toBe(true);
        const early = delivered(singly(points.slice(0, points.length / 2)), RULE);
        expect(found.map(({ trigger }) => trigger)).toEqual(
          expect.arrayContaining(early.map(({ trigger }) => trigger)),
        );
      }),
    );
  });

  test("one excursion is one regression, in any order and with repeats", () => {
    fc.assert(
      fc.property(shuffled(drawn(".....XX.XX.X.....")), (points) => {
        expect(delivered(singly([...points, ...points]), RULE)).toMatchObject([
          { from: 6 * DAY, last: 12 * DAY, recoveredAt: 15 * DAY },
        ]);
      }),
    );
  });

  test("a replay into a ledger that has lost its points opens nothing", () => {
    fc.assert(
      fc.property(anySeries, anyPolicy, (points, policy) => {
        const known = together(points, policy);
        expect(delivered(singly(points), policy, known)).toEqual(known);
      }),
    );
  });

  test("a late bad point undoes what passed for a recovery", () => {
    const [first, a, late, b, c] = drawn("X.X..");
    expect(delivered([[first, a, b, c]], RULE)).toMatchObject([{ recoveredAt: c.at }]);
    expect(delivered([[first, a, b, c], [late]], RULE)).toMatchObject([{ trigger: first, recoveredAt: null }]);
  });
});

describe("with no rule", () => {
  const found = (values, metric = "mape") => together(seriesOf(values), policyOf(metrics.parse({}), "m", metric));

  test("a short history opens nothing", () => expect(found([...calm(11), 9])).toEqual([]));

  test("only the direction that is worse counts, where the name says which", () => {
    const counts = (value) => ["mape", "auc", "mean_fare"].map((metric) => found([...calm(30), value], metric).length);
    expect([counts(0.09), counts(0.01)]).toEqual([
      [1, 0, 1],
      [0, 1, 1],
    ]);
  });

  test("a regression does not become its own baseline, until it has lasted a month", () => {
    const raised = (days) => [...calm(30), ...calm(days).map((value) => value + 0.1)];
    expect(found(raised(29))).toMatchObject([{ recoveredAt: null }]);
    expect(found([...raised(60), 0.3])).toMatchObject([{ settled: true }, { trigger: { value: 0.3 } }]);
  });

  test("no value in a history is beyond its limits", () => {
    fc.assert(
      fc.property(
        fc.array(fc.double({ min: -1e9, max: 1e9, noNaN: true }), { minLength: 12, maxLength: 120 }),
        (history) => {
          expect(history.filter((value) => breaches(baselineLimits(history, "both"), value))).toEqual([]);
        },
      ),
    );
  });

  test.each([
    ["val_RMSE", "up"],
    ["errorRate", "up"],
    ["recall@10", "down"],
    ["neg_mean_absolute_error", "down"],
    ["accuracy_loss", "both"],
    ["mapped_rows", "both"],
  ])("%s gets worse going %s", (metric, direction) => expect(directionOf(metric)).toBe(direction));
});

test("a model's own rule outranks a general one, and senseless rules are refused", () => {
  const rules = [
    { metric: "mape", model: "urn:li:mlModel:a", above: 0.3 },
    { metric: "MAPE", above: 0.1 },
  ];
  const limitOf = (model) => policyOf(metrics.parse({ rules }), model, "mape").fixed.above;
  expect([limitOf("urn:li:mlModel:a"), limitOf("urn:li:mlModel:b")]).toEqual([0.3, 0.1]);
  for (const rule of [{}, { above: 1, direction: "up" }, { above: 1, below: 2 }])
    expect(metrics.safeParse({ rules: [{ metric: "mape", ...rule }] }).success).toBe(false);
});
