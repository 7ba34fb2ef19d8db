import { mean, median, range, sum } from "es-toolkit";
import { columnNamed } from "../warehouse/columns.ts";
import type { Baseline } from "./baseline.ts";
import { compare, meanFigure, meanId, rowsFigure, shareFigure } from "./figures.ts";
import { surprise } from "./norm.ts";
import type { Scene, Sight } from "./scene.ts";

/** Above this share of its input, what happens to a table's rows shows plainly in the input's. */
const MAX_KEPT = 0.6;
/** A label with more values than this names rows rather than sorting them. */
const MAX_KINDS = 300;

/**
 * One kind of an input's rows, such as one store's or the dearest. The world can change that kind alone, and the input
 * then shows the change diluted. An even sample is no slice: it can only move as its input does.
 */
export interface Slice {
  input: Sight;
  kept: number;
  /** It is chosen only by values whose mean, in the input, shows when its rows go. */
  byValue: boolean;
}

/** Whether the table lacks some values of one of the input's labels, or has dropped a label and so may. */
function narrowsLabel(table: Sight, input: Sight): boolean {
  return input.probe.columns.some(({ name, role, kinds }) => {
    if (role !== "label" || (kinds !== null && (kinds < 2 || kinds > MAX_KINDS))) return false;
    return (columnNamed(table.probe.columns, name)?.kinds ?? 0) <= 0.75 * (kinds ?? Number.POSITIVE_INFINITY);
  });
}

interface Selector {
  name: string;
  /** The table's name for it, unless it has dropped the column. */
  own: string | undefined;
  /** 1 if the table keeps the high values, -1 if the low, and 0 if that cannot be seen. */
  side: number;
}

/** The input's measures that rows may have been chosen by: the table's mean differs by `least`, or it has none. */
function selectorsOf(scene: Scene, { norms, units, links }: Baseline, input: Sight, least: number): Selector[] {
  const usual = (sight: Sight, column: string): number => {
    const id = meanId(scene, sight, column);
    return (units[id] ?? 1) * Math.sinh(mean(norms[id]?.centers ?? [0]));
  };
  return input.measures.flatMap((name): Selector[] => {
    const own =
      columnNamed(scene.table.probe.columns, name)?.name ??
      links.find(({ source, factor }) => source === name && Math.abs(factor - 1) < 0.3)?.column;
    if (own === undefined) return [{ name, own, side: 0 }];
    const given = usual(input, name);
    const difference = usual(scene.table, own) - given;
    return Math.abs(difference) > least * Math.abs(given) ? [{ name, own, side: Math.sign(difference) }] : [];
  });
}

function keptOf(scene: Scene, { norms }: Baseline, input: Sight): number {
  return Math.exp(median(norms[shareFigure(scene, [input]).id]?.centers ?? [0]));
}

export function slicesOf(scene: Scene, baseline: Baseline): Slice[] {
  const { table, inputs } = scene;
  if (table.rhythm.steady) return [];
  return inputs.flatMap((input) => {
    const kept = keptOf(scene, baseline, input);
    if (kept >= MAX_KEPT) return [];
    const selectors = selectorsOf(scene, baseline, input, 0.1);
    const byLabel = narrowsLabel(table, input);
    const byValue = !byLabel && selectors.some(({ side }) => side !== 0);
    return byLabel || selectors.length > 0 ? [{ input, kept, byValue }] : [];
  });
}

/** Whether the values that a filter may test moved in its input, as when a price cut leaves few orders above 100. */
export function crossedFilter(scene: Scene, baseline: Baseline, day: number): boolean {
  const { table, inputs } = scene;
  const moveOf = (sight: Sight, column: string): ReturnType<typeof compare> =>
    compare(meanFigure(scene, sight, column, baseline.units), baseline.norms, day);
  const filtered = table.rhythm.steady ? [] : inputs.filter((input) => keptOf(scene, baseline, input) < 0.995);
  return filtered.some((input) =>
    selectorsOf(scene, baseline, input, 0.005).some(({ name, own, side }) => {
      const given = moveOf(input, name);
      if (!given || given.gap * side > 0) return false;
      const thin = keptOf(scene, baseline, input) < MAX_KEPT;
      // The fewer rows pass a threshold, the smaller the move that halves them.
      const [least, bar] = thin && side !== 0 ? [0.03, 2.5] : [0.1, 3.5];
      if (Math.abs(given.gap) < least || surprise(given.norm, given.gap) < bar) return false;
      // A threshold that most rows pass lies out in the tail, where a small move takes few of them across.
      const share = compare(shareFigure(scene, [input]), baseline.norms, day);
      if (!thin && share && Math.abs(given.gap) < -share.gap / 2) return false;
      // Rows lost at random leave the rest moving as the input does. A threshold holds them back.
      const kept = own === undefined ? undefined : moveOf(table, own);
      if (kept)
        return (kept.gap - given.gap) * side > Math.max(0.15 * Math.abs(given.gap), thin ? 0 : kept.norm.spread);
      return thin && Math.abs(given.gap) > 0.1;
    }),
  );
}

/** An input's rows on a day, beside what its usual and its growth since then call for. All are logarithms. */
function sizeOn(
  scene: Scene,
  { norms }: Baseline,
  input: Sight,
  day: number,
): { value: number; center: number; spread: number } | undefined {
  const rows = rowsFigure(scene, input);
  const found = compare(rows, norms, day);
  const growth = median(range(day - 14, day).map((earlier) => compare(rows, norms, earlier)?.gap ?? 0));
  return found && { value: found.value, center: found.center + Math.max(0, growth), spread: found.norm.spread };
}

/** Whether rows that a slice lacks on a day may be lacking from its input too. A thin slice hides in the input's noise. */
export function fellWithInput(scene: Scene, baseline: Baseline, day: number, lacking: number): boolean {
  return slicesOf(scene, baseline).some(({ input, kept, byValue }) => {
    const found = sizeOn(scene, baseline, input, day);
    if (!found || byValue) return false;
    const hidden = kept < 0.35 ? 1.5 * found.spread : 0;
    return Math.exp(found.center + hidden) - Math.exp(found.value) >= 0.8 * lacking;
  });
}

/** How often a slice's source all but shuts, and what is then left of its rows. */
const SHUT = { chance: 0.05, left: 0.1 };

/** The chance that a slice is silent on these days because the world has all but stopped making its kind of row. */
export function chanceOfShutting(scene: Scene, baseline: Baseline, days: number[]): number {
  const chances = slicesOf(scene, baseline).map(({ input, kept }) => {
    const logChances = days.map((day) => {
      const found = sizeOn(scene, baseline, input, day);
      if (!found) return Number.NEGATIVE_INFINITY;
      const gap = found.value - found.center;
      const fall = Math.log(1 - (1 - SHUT.left) * kept);
      const variance = Math.max(found.spread ** 2, Math.exp(-found.center));
      // How much better the input's size fits the slice having gone. A storm fits it too, so this is capped.
      const fit = Math.min(0.5, (gap ** 2 - (gap - fall) ** 2) / (2 * variance));
      return fit - SHUT.left * kept * Math.exp(found.center);
    });
    return SHUT.chance * Math.exp(sum(logChances));
  });
  return Math.max(0, ...chances);
}
