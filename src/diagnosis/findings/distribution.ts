import { median, range, sum } from "es-toolkit";
import { columnNamed, plainName } from "../../warehouse/columns.ts";
import type { Baseline } from "../baseline.ts";
import { compare, type Figure, meanFigure, meanId, rowsFigure } from "../figures.ts";
import { amountOn, declaredSources, type Link, linkFigure } from "../links.ts";
import { type Deviation, runsOf, surprise } from "../norm.ts";
import type { Scene } from "../scene.ts";
import { figure } from "../wording.ts";
import { type Spell, spellOf } from "./spell.ts";
import { followedBy } from "./volume.ts";

/** The least shifts that matter, as logarithms of a ratio. The less is known of a column's origin, the larger. */
const MIN_SHIFT = { linked: Math.log(1.15), unlinked: Math.log(1.35), wild: Math.log(10) };
/** How much of its source's own movement a column may add to it, as a fee or a square would. */
const LEEWAY: Record<Link["bond"], number> = { copy: 0.25, exact: 0.5, loose: 1.5 };
/** A rolling or lagged feature feels a change in its inputs for this many days. */
const MEMORY_DAYS = 8;

/** Extremes follow single rows, and durations follow times. A mean of an input shows neither. */
const WILD =
  /(^|_)(min|max|minimum|maximum|std|stddev|var|variance|p\d\d|duration|elapsed|latency|age|since|wait|speed)(_|$)/;

function shiftsIn(scene: Scene, baseline: Baseline, column: string): Spell[] {
  const { table, inputs, lookups } = scene;
  const { norms, units } = baseline;
  const link = baseline.links.find((one) => one.column === column);
  const input = inputs.find(({ urn }) => urn === link?.input);
  // What an unseen or static input holds could have changed without a trace.
  const unseen = scene.blind || lookups.some((lookup) => lookup.measures.length > 0 && !link);
  if (link ? !input || (scene.blind && link.bond !== "copy") : unseen) return [];
  const inLookup = lookups.some(({ probe }) => columnNamed(probe.columns, column));
  const isWild = WILD.test(plainName(column)) && link?.bond !== "copy" && link?.bond !== "exact";
  const least =
    isWild || (inLookup && link?.bond !== "copy") ? MIN_SHIFT.wild : link ? MIN_SHIFT.linked : MIN_SHIFT.unlinked;
  const mean = meanFigure(scene, table, column, units);
  const unit = units[meanId(scene, table, column)] ?? 1;

  const lately = (of: Figure, day: number): number =>
    Math.max(
      ...range(day - MEMORY_DAYS + 1, day + 1).map((earlier) => {
        const found = compare(of, norms, earlier);
        return found && surprise(found.norm, found.gap) >= 3 ? Math.abs(found.gap) : 0;
      }),
    );
  const gapOf = (of: Figure, day: number): number => compare(of, norms, day)?.gap ?? 0;

  /** How far the inputs' own movements could have carried the column. */
  const explained = (day: number): number => {
    const declared = declaredSources(scene, column);
    const candidates =
      declared.length > 0 ? declared : inputs.flatMap((one) => one.measures.map((name) => ({ input: one, name })));
    const others =
      link?.bond === "copy" ? [] : candidates.filter((one) => one.input !== input || one.name !== link?.source);
    const byOthers = 2 * sum(others.map((one) => lately(meanFigure(scene, one.input, one.name, units), day)));
    if (!link || !input)
      return byOthers + 1.5 * Math.max(0, ...inputs.map((one) => lately(rowsFigure(scene, one), day)));
    const source = link.source === null ? undefined : meanFigure(scene, input, link.source, units);
    const figures = [...(source ? [source] : []), ...(link.of === "total" ? [rowsFigure(scene, input)] : [])];
    const moved = sum(
      figures.map((of) => Math.max(Math.abs(gapOf(of, day)), link.bond === "loose" ? lately(of, day) : 0)),
    );
    // A change that falls wholly on the slice that this table keeps is diluted in its input.
    const share = followedBy(scene, baseline).find((one) => one.inputs.includes(input))?.norm;
    const kept = link.of === "total" && link.source !== null ? link.factor : Math.exp(median(share?.centers ?? [0]));
    const slice = link.source === null ? link.factor : kept;
    return byOthers + moved * (LEEWAY[link.bond] + (slice > 0 && slice < 1 ? Math.min(20, 1 / slice - 1) : 0));
  };

  const variation = (day: number): number => {
    const { mean = null, deviation = null } = table.values(column, day) ?? {};
    return (deviation ?? 0) / Math.hypot(mean ?? 0, unit);
  };

  const deviate = (day: number): Deviation | undefined => {
    const own = compare(mean, norms, day);
    const found = link ? compare(linkFigure(scene, link), norms, day) : own;
    if (!own || !found || Math.abs(found.gap) < least || own.gap * Math.sign(found.gap) < least / 2) return undefined;
    const needsWholeDay = link?.of !== "mean";
    if (needsWholeDay && ![table, ...inputs].every((sight) => !sight.on(day) || sight.isSettled(day))) return undefined;
    if (!link && !inputs.some((one) => one.on(day))) return undefined;
    const unexplained = Math.abs(found.gap) - explained(day);
    if (unexplained < least) return undefined;
    const { count = 1 } = table.values(column, day) ?? {};
    const fewest = Math.min(0, ...[table, ...inputs].map((sight) => gapOf(rowsFigure(scene, sight), day)));
    // One huge value moves a mean, and gives itself away by widening that day's spread.
    const usual = median(table.periods.map(variation));
    const outlier = Math.sqrt(Math.max(0, variation(day) ** 2 - usual ** 2) / count);
    const sampling = table.rhythm.steady || link?.bond === "copy" ? 0 : usual / Math.sqrt(count);
    const noise = Math.max(found.norm.spread * Math.exp(-fewest / 2), outlier, link?.bond === "exact" ? 0 : sampling);
    const observed = amountOn(table, column, "mean", day);
    const expected = unit * Math.sinh(own.value - found.gap);
    return { day, observed, expected, surprise: surprise(found.norm, Math.sign(found.gap) * unexplained, noise) };
  };

  return runsOf(table.periods, deviate).map((run) => {
    const [observed, expected] = [figure(run.latest.observed), figure(run.latest.expected)];
    return spellOf(run, {
      failureClass: "distribution_shift",
      column,
      description: `has ${column} averaging ${observed} where its inputs call for about ${expected}`,
      evidence: { mean: observed, expected_mean: expected },
    });
  });
}

/** Columns whose values moved when their inputs' did not. At a root that is the world changing. */
export function distributionShifts(scene: Scene, baseline: Baseline): Spell[] {
  if (scene.inputs.length === 0) return [];
  return scene.table.measures.flatMap((column) => shiftsIn(scene, baseline, column));
}
