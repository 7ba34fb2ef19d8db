import { range } from "es-toolkit";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { CheckRunner } from "../../src/memory/checks/execute.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { createTable, type Rig } from "./rig.ts";

/** Runs one query of this engine against each expectation, as a memory's check. */
export function checkerOn(rig: Rig, settings = {}) {
  const config = parseConfig({ warehouses: [{ ...rig.settings, allow_checks: true, ...settings }] });
  const warehouses = openWarehouses(config, rig.engines);
  onTestFinished(() => warehouses.close());
  const runner = new CheckRunner(warehouses);
  return (table: string, sql: string, ...expectations) => {
    const tables = [datasetUrn(rig.settings.platform, rig.prefix + table)];
    return runner.run(expectations.map((one) => ({ sql, tables, tolerance: 0, tolerancePercent: 0, ...one })));
  };
}

/** Memories' checks are compared in the warehouse, so every engine must compare alike. */
export function checkTests(started: () => Rig): void {
  it("compares a check's answer of any type, and passes nothing but one row with a number or a boolean", async () => {
    const rig = started();
    await createTable(rig, "claims", { n: "integer", share: "float", price: "decimal", label: "text" }, [
      [1, 0.1, 19.99, "12"],
      [2, 0.2, 0.01, "zebra"],
      [2, null, null, null],
    ]);
    const check = checkerOn(rig);
    // biome-ignore format: a table
    for (const [sql, passes, fails] of [
      ["SELECT COUNT(*) FROM claims",                                                 [3],     [2, 4, true]],
      ["SELECT COUNT(*) - COUNT(DISTINCT n) AS repeats FROM claims;",                 [1],     [0]],
      ["WITH twice AS (SELECT n FROM claims GROUP BY n HAVING COUNT(*) > 1) SELECT COUNT(*) FROM twice", [1], [0]],
      ["SELECT SUM(share) FROM claims",                                               [0.3],   [0.3000001]],
      ["SELECT -SUM(price) FROM claims",                                              [-20],   [20, -20.01]],
      ["SELECT MAX(n) * 2000000000.0 + 1 FROM claims",                                [4e9 + 1], [4e9, 4e9 + 2]],
      ["SELECT price FROM claims WHERE price > 0 ORDER BY price LIMIT 1",             [0.01],  [19.99]],
      ["SELECT MAX(label) = 'zebra' FROM claims",                                     [true],  [false]],
      ["SELECT COUNT(*) = COUNT(DISTINCT n) FROM claims",                             [false], [true]],
      ["SELECT MIN(label) FROM claims",                                               [12],    [0]],
      ["SELECT MAX(label) FROM claims",                                               [],      [0, 1]],
      ["SELECT MAX(n) FROM claims WHERE n > 5",                                       [],      [0, false]],
      ["SELECT n FROM claims WHERE n > 5",                                            [],      [0]],
      ["SELECT n FROM claims WHERE n = 2",                                            [],      [2]],
    ]) {
      const runs = await check("claims", sql, ...[...passes, ...fails].map((answer) => ({ expect: answer })));
      const outcomes = [...passes.map(() => "pass"), ...fails.map(() => "fail")];
      expect(runs.map(({ outcome, why }) => why ?? outcome), sql).toEqual(outcomes);
    }
  });

  it("compares a check's answer as exact arithmetic does, up to the very edge of a tolerance", async () => {
    const rig = started();
    const cents = fc.integer({ min: -1e6, max: 1e6 });
    const answers = [0, ...fc.sample(cents, 5)];
    await createTable(
      rig,
      "check_amounts",
      { n: "integer", amount: "decimal" },
      answers.map((one, n) => [n, one / 100]),
    );
    const check = checkerOn(rig);
    for (const n of range(answers.length)) {
      const absolute = fc.tuple(cents, fc.integer({ min: -1, max: 1 })).map(([expected, beyond]) => {
        const distance = Math.abs(answers[n] - expected);
        const tolerance = Math.max(0, distance + beyond);
        return { expect: expected / 100, tolerance: tolerance / 100, passes: distance <= tolerance };
      });
      const relative = fc.tuple(cents, fc.nat(300)).map(([expected, tolerancePercent]) => ({
        expect: expected / 100,
        tolerancePercent,
        passes: 100 * Math.abs(answers[n] - expected) <= Math.abs(expected) * tolerancePercent,
      }));
      const extremes = [5e-324, Number.MAX_SAFE_INTEGER].map((huge) => ({
        expect: huge,
        tolerance: 0.001,
        passes: huge < 1 && n === 0,
      }));
      const cases = [...fc.sample(fc.oneof(absolute, relative), 60), ...extremes];
      const runs = await check("check_amounts", `SELECT amount FROM check_amounts WHERE n = ${n}`, ...cases);
      expect(cases.filter(({ passes }, at) => runs[at].outcome !== (passes ? "pass" : "fail"))).toEqual([]);
    }
  });
}
