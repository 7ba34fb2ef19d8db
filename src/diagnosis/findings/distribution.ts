import { median, range, sum } from "es-toolkit";
import { columnNamed, plainName } from "../../warehouse/columns.ts";
import type { Values } from "../../warehouse/profile.ts";
import type { Baseline } from "../baseline.ts";
import { compare, type Figure, meanFigure, meanId, rowsFigure } from "../figures.ts";
import { amountOn, declaredSources, followedIn, type Link, linkFigure } from "../links.ts";
import { type Deviation, runsOf, surprise } from "../norm.ts";
import type { Scene, Sight } from "../scene.ts";
import { crossedFilter, slicesOf } from "../slice.ts";
import { figure } from "../wording.ts";
import { type Spell, spellOf } from "./spell.ts";

/** The least shifts that matter, as logarithms of a ratio. The less is known of a column's origin, the larger. */
const MIN_SHIFT = { linked: Math.log(1.15), unlinked: Math.log(1.35), wild: Math.log(10) };
/** How much of its source's own movement a column may add to it, as a fee or a square would. */
const LEEWAY: Record<Link["bond"], number> = { copy: 0.25, exact: 0.5, loose: 1.5 };
const STORM = Math.log(0.75);
/** A rolling or lagged feature feels a change in its inputs for this many days. */
const MEMORY_DAYS = 7;
const ROLLING = /\d|(^|_)(lag|prev|previous|prior|last|past|yesterday|rolling|trailing|moving|cumulative|[wmy]td)(_|$)/;

/** Extremes follow single rows, and durations follow times. A mean of an input shows neither. */
const WILD =
  /(^|_)(min|max|minimum|maximum|std|stddev|var|variance|p\d\d|duration|elapsed|latency|age|since|wait|speed)(_|$)/;

/** The least shift to blame a table for. Undefined where the column's origin cannot be seen. */
function leastShift(scene: Scene, { norms }: Baseline, column: string, link: Link | undefined): number | undefined {
  const { lookups, unseen } = scene;
  if (link && followedIn(scene, link).length === 0) return undefined;
  if (link?.bond === "copy") return MIN_SHIFT.linked;
  // An input that keeps only a few days has no past to have moved from.
  if (unseen.length > 0 || scene.inputs.some((input) => !norms[rowsFigure(scene, input).id])) return undefined;
  // A price in a lookup table can change without a trace.
  if (lookups.some(({ probe, measures }) => columnNamed(probe.columns, column) || (!link && measures.length > 0)))
    return MIN_SHIFT.wild;
  if (link?.bond !== "exact" && WILD.test(plainName(column))) return MIN_SHIFT.wild;
  return link ? MIN_SHIFT.linked : MIN_SHIFT.unlinked;
}

/** How far the inputs' own movements could have carried a column on a day. */
function explainedBy(scene: Scene, baseline: Baseline, column: string, link: Link | undefined, day: number): number {
  const { inputs } = scene;
  const { norms, units } = baseline;
  const memory = scene.table.rhythm.steady || ROLLING.test(plainName(column)) ? MEMORY_DAYS : 0;
  // A value from a weekly or weekday input is carried forward, and a week's row may cover the days on either side.
  const { step } = scene.table;
  const carried = Math.max(...inputs.map((input) => (input.rhythm.skip.includes(1) ? Math.max(input.step, 3) : 0)));
  const felt = range(day - Math.max(memory + step - 1, carried), day + step);
  const lately = (of: Figure, bar = 3.5): number =>
    Math.max(
      ...felt.map((earlier) => {
        const found = compare(of, norms, earlier);
        return found && surprise(found.norm, found.gap) >= bar ? Math.abs(found.gap) : 0;
      }),
    );
  const followed = followedIn(scene, link);
  const declared = declaredSources(scene, column);
  const candidates =
    declared.length > 0 ? declared : inputs.flatMap((input) => input.measures.map((name) => ({ input, name })));
  const others =
    link?.bond === "copy"
      ? []
      : candidates.filter(({ input, name }) => !followed.includes(input) || name !== link?.source);
  const byOthers = 2 * sum(others.map(({ input, name }) => lately(meanFigure(scene, input, name, units))));
  // A window adds up days that are each within the ordinary.
  const bar = ROLLING.test(plainName(column)) ? 0 : undefined;
  const byVolume = 1.5 * Math.max(0, ...inputs.map((input) => lately(rowsFigure(scene, input), bar)));
  if (!link) return byOthers + byVolume;

  const { source, of, bond } = link;
  // A sum that has always matched its input's does so at any volume.
  const identical = bond === "copy" && (norms[linkFigure(scene, link).id]?.spread ?? 1) < 1e-4 && link.factor > 0.99;
  const figures = followed.map((input) => [
    ...(source === null ? [] : [meanFigure(scene, input, source, units)]),
    ...(of === "total" && !identical ? [rowsFigure(scene, input)] : []),
  ]);
  const largest = (moved: (one: Figure) => number): number => Math.max(...figures.map((some) => sum(some.map(moved))));
  const today = largest((one) => Math.abs(compare(one, norms, day)?.gap ?? 0));
  // A change that falls wholly on the slice that this table keeps is diluted in its input.
  const slice = of === "total" ? link.factor : Math.min(1, ...slicesOf(scene, baseline).map(({ kept }) => kept));
  const bySlice = slice > 0 && slice < 1 ? today * Math.min(20, 1 / slice - 1) : 0;
  // One branch of a union growing changes the mix, and a rolling count may have followed a mean by chance.
  const byMix = bond === "loose" && (inputs.length > 1 || memory > 0) ? byVolume : 0;
  return byOthers + bySlice + byMix + LEEWAY[bond] * (bond === "loose" ? largest((one) => lately(one)) : today);
}

/** How widely a day's values vary, on the scale on which its mean is judged. */
function variationOf(values: Values | undefined, unit: number): number {
  return (values?.deviation ?? 0) / Math.hypot(values?.mean ?? 0, unit);
}

function shiftsIn(scene: Scene, baseline: Baseline, column: string): Spell[] {
  const { table, inputs } = scene;
  const { norms, units } = baseline;
  const link = baseline.links.find((one) => one.column === column);
  const least = leastShift(scene, baseline, column, link);
  if (least === undefined) return [];
  const mean = meanFigure(scene, table, column, units);
  const unit = units[meanId(scene, table, column)] ?? 1;

  const variation = (day: number): number => variationOf(table.values(column, day), unit);

  /** What the luck of which rows a day has, or which of its input's it kept, adds to a mean. */
  const sampling = (day: number, count: number, usual: number): number => {
    if (table.rhythm.steady || (link && (norms[linkFigure(scene, link).id]?.spread ?? 1) < 1e-4 && link.of === "total"))
      return 0;
    const name = link?.source ?? null;
    const sources = name === null ? [] : followedIn(scene, link).flatMap((input) => input.values(name, day) ?? []);
    const given = sum(sources.map((source) => source.count));
    const tracked = link && link.bond !== "loose";
    if (tracked && (given === 0 || given === count)) return 0;
    const ofSource = Math.max(0, ...sources.map((source) => variationOf(source, unit / (link?.factor ?? 1))));
    const left = tracked && given > count ? 1 - count / given : 1;
    // A handful of values says little of how widely they vary.
    return Math.max(Math.max(usual, ofSource) * Math.sqrt(left / count), 1 / count);
  };

  const deviate = (day: number): Deviation | undefined => {
    const own = compare(mean, norms, day);
    const found = link ? compare(linkFigure(scene, link), norms, day) : own;
    if (!own || !found || Math.abs(found.gap) < least) return undefined;
    // The column itself must have moved, or it has only kept junk out. A sum's rise can hide in a storm's fall.
    const rowsGap = (sight: Sight): number => compare(rowsFigure(scene, sight), norms, day)?.gap ?? 0;
    const lull = link?.of === "total" ? Math.min(0, ...followedIn(scene, link).map(rowsGap)) : 0;
    const summed = link?.bond === "copy" && lull < STORM ? own.gap + rowsGap(table) - lull : own.gap;
    if (summed * Math.sign(found.gap) < least / 2) return undefined;
    // The rows that still pass a threshold differ in other columns too.
    if (rowsGap(table) < STORM && crossedFilter(scene, baseline, day)) return undefined;
    const needsWholeDay = link?.of !== "mean";
    if (needsWholeDay && ![table, ...inputs].every((sight) => !sight.on(day) || sight.isSettled(day))) return undefined;
    if (!link && !inputs.some((one) => one.on(day))) return undefined;
    const unexplained = Math.abs(found.gap) - explainedBy(scene, baseline, column, link, day);
    if (unexplained < least) return undefined;
    const { count = 1 } = table.values(column, day) ?? {};
    const fewest = Math.min(0, ...[table, ...inputs].map(rowsGap));
    // One huge value moves a mean, and gives itself away by widening that day's spread.
    const usual = median(table.periods.map(variation));
    const outlier = Math.sqrt(Math.max(0, variation(day) ** 2 - usual ** 2) / count);
    const noise = Math.max(found.norm.spread * Math.exp(-fewest / 2), outlier, sampling(day, count, usual));
    const observed = amountOn([table], column, "mean", day);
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
