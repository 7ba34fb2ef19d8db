import { columnNamed } from "../../warehouse/columns.ts";
import type { Baseline } from "../baseline.ts";
import { compare, nullsFigure, shareFigure } from "../figures.ts";
import { BAR, type Deviation, type Run, runsOf, shareSurprise, surprise } from "../norm.ts";
import type { Scene, Sight } from "../scene.ts";
import { figure, percent } from "../wording.ts";
import { type Spell, spellOf } from "./spell.ts";

/** The share of a column's values that must have gone, if it usually has nulls and if it has none. */
const MIN_LOST = { usual: 0.2, never: 0.05 };

/** A column that is filled in later, such as a delivery's rating, gets emptier day by day. A fault is a step. */
function isStep({ deviations, latest }: Run, table: Sight): boolean {
  const gaps = deviations.map(({ observed, expected }) => observed - expected);
  const rises = gaps.map((gap, n) => gap - (gaps[n - 1] ?? 0));
  const luck = 0.5 / Math.sqrt(table.on(latest.day)?.rows ?? 1);
  return Math.max(...rises) + luck >= 0.55 * Math.max(...gaps);
}

function suppliersOf({ catalog, inputs }: Scene, column: string): Sight[] {
  const declared = catalog.sources.filter((source) => source.column.toLowerCase() === column.toLowerCase());
  const named = inputs.filter(
    ({ urn, probe }) => declared.some(({ input }) => input === urn) || columnNamed(probe.columns, column),
  );
  // A column that several inputs have comes from a union, and nothing was joined to get it.
  if (inputs.length < 2 || named.length > 1) return [];
  return named.length > 0 ? named : inputs;
}

export function nullSpikes(scene: Scene, baseline: Baseline): Spell[] {
  const { table } = scene;
  const { norms } = baseline;
  const { periods } = table;

  /** A left join has nothing to find when the joined input had fewer rows. */
  const unmatched = (column: string, day: number, lost: number): boolean =>
    suppliersOf(scene, column).some((input) => {
      if (!input.on(day)) return norms[shareFigure(scene, [input]).id] !== undefined;
      const share = compare(shareFigure(scene, [input]), norms, day);
      return share !== undefined && surprise(share.norm, share.gap) > 3 && 1 - Math.exp(-share.gap) > lost / 2;
    });

  const deviate = (column: string, day: number): Deviation | undefined => {
    const found = compare(nullsFigure(scene, column), norms, day);
    if (!found || found.center >= 1) return undefined;
    const { norm, value, center, gap } = found;
    const never = center < 0.005 && norm.spread < 0.005;
    const lost = gap / (1 - center);
    if (lost < (never ? MIN_LOST.never : MIN_LOST.usual) || unmatched(column, day, lost)) return undefined;
    const rows = table.on(day)?.rows ?? 0;
    const byChance = shareSurprise(value, Math.max(center, 1 / (rows * baseline.periods + 100)), rows);
    // One row a day is no sample: a summary that has always had a value has lost it.
    const certain = never && norm.above === 0 && value >= 0.5 && table.rhythm.steady;
    const allGone = value === 1 && surprise(norm, gap) > 2.5;
    const sure = certain ? Math.max(byChance, BAR) : byChance;
    return { day, observed: value, expected: center, surprise: allGone ? sure : Math.min(sure, surprise(norm, gap)) };
  };

  // A second time column, such as shipped_at, is empty in the newest rows by nature.
  const judged = table.probe.columns.filter(({ role }) => role !== "time");
  return judged.flatMap(({ name }) =>
    runsOf(periods, (day) => deviate(name, day))
      .filter((run) => isStep(run, table))
      .map((run) => {
        const { observed, expected } = run.latest;
        return spellOf(run, {
          failureClass: "null_spike",
          column: name,
          description: `has ${name} missing in ${percent(observed)} of its rows, against a usual ${percent(expected)}`,
          evidence: { null_rate: figure(observed), usual_null_rate: figure(expected) },
        });
      }),
  );
}
