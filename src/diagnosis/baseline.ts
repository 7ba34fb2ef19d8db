import { median } from "es-toolkit";
import {
  compare,
  type Figure,
  keyFigure,
  meanFigure,
  meanId,
  type Norms,
  nullsFigure,
  pointsOf,
  rowsFigure,
  shareFigure,
  unitOf,
} from "./figures.ts";
import { amountOn, type Link, learnLinks, linkFigure } from "./links.ts";
import { learnNorm, type Point, surprise } from "./norm.ts";
import type { Rhythm } from "./rhythm.ts";
import type { Scene } from "./scene.ts";

/** A state that someone has declared normal. */
export interface Accepted {
  /** Periods through this day are never judged again, nor learned from. */
  through: number;
  /** The table may rest at this last day for ever. If it loads again, it is expected to go on. */
  stoppedAt: number | null;
  empty: boolean;
  /** Differences from the catalog. */
  schema: string[];
}

/** What is normal for one table. Plain JSON: store it as it is, and treat its contents as private to this folder. */
export interface Baseline {
  version: 1;
  timeColumn: string | null;
  rhythm: Rhythm;
  /** How many periods it was learned from. */
  periods: number;
  /** The inputs that it compares the table with. */
  inputs: string[];
  norms: Norms;
  units: Record<string, number>;
  links: Link[];
  /** Some measure is never near zero, so a period of zeros is a failed load. */
  neverZero: boolean;
  accepted: Accepted | null;
}

export const MIN_PERIODS = 5;

function figuresOf(scene: Scene, { units, links }: Pick<Baseline, "units" | "links">): Figure[] {
  const { table, inputs } = scene;
  return [
    ...[table, ...inputs].flatMap((sight) => [
      rowsFigure(scene, sight),
      ...sight.measures.map((column) => meanFigure(scene, sight, column, units)),
    ]),
    ...inputs.map((input) => shareFigure(scene, [input])),
    ...(inputs.length > 1 ? [shareFigure(scene, inputs)] : []),
    ...table.probe.columns.map(({ name }) => nullsFigure(scene, name)),
    keyFigure(scene, "repeats"),
    keyFigure(scene, "copies"),
    ...links.map((link) => linkFigure(scene, link)),
  ];
}

/** The periods to learn from. The recent ones are on trial, so they are left out. */
export function referenceOf({ table }: Scene, usable: (day: number) => boolean = () => true): number[] {
  const periods = table.periods.filter(usable);
  if (table.isStatic) return periods;
  const inHistory = periods.filter((day) => day > table.dueDay - table.historyDays);
  const known = (inHistory.length > MIN_PERIODS ? inHistory : periods.slice(-12)).slice(0, -1);
  const older = known.filter((day) => day <= table.dueDay - table.recentDays);
  if (older.length >= MIN_PERIODS) return older;
  return known.length >= MIN_PERIODS ? known.slice(0, MIN_PERIODS) : [];
}

export function isAllZeros({ table }: Scene, day: number): boolean {
  const measured = table.measures.flatMap((column) => table.values(column, day) ?? []);
  return measured.some(({ mean }) => mean === 0) && measured.every(({ mean, deviation }) => !mean && !deviation);
}

export function learnBaseline(scene: Scene, days: number[]): Baseline {
  const { table, inputs } = scene;
  const meansOf = (sight: Scene["table"], column: string): Point[] =>
    pointsOf({ on: (day) => amountOn([sight], column, "mean", day) }, days);
  const units = Object.fromEntries(
    [table, ...inputs].flatMap((sight) =>
      sight.measures.map((column) => [meanId(scene, sight, column), unitOf(meansOf(sight, column))]),
    ),
  );
  const links = learnLinks(scene, days);
  const norms: Norms = {};
  for (const figure of figuresOf(scene, { units, links })) {
    const points = pointsOf(figure, days);
    const norm = points.length >= (table.isStatic ? 1 : MIN_PERIODS - 1) && learnNorm(points);
    if (norm) norms[figure.id] = norm;
  }
  // A static table has no past to show that its key was unique, but the catalog's word will do.
  if (table.isStatic && table.probe.key?.origin === "declared") {
    norms[keyFigure(scene, "repeats").id] = { centers: [0], spread: 0, below: 0, above: 0 };
  }
  const awayFromZero = (column: string): boolean => {
    const norm = learnNorm(meansOf(table, column));
    return norm !== undefined && Math.min(...norm.centers.map(Math.abs)) > 3 * norm.spread;
  };
  return {
    version: 1,
    timeColumn: table.probe.time?.column ?? null,
    rhythm: table.ownRhythm,
    periods: days.length,
    inputs: inputs.map(({ urn }) => urn),
    norms,
    units,
    links,
    neverZero: days.filter((day) => isAllZeros(scene, day)).length <= 1 && table.measures.some(awayFromZero),
    accepted: null,
  };
}

/** Moves each norm that the latest periods are outside of onto them. Spreads and weekly patterns are kept. */
export function recentred(scene: Scene, baseline: Baseline): Norms {
  const latest = scene.table.periods
    .filter((day) => scene.table.isStatic || scene.table.isSettled(day))
    .slice(-7)
    .reverse();
  const norms = { ...baseline.norms };
  for (const figure of figuresOf(scene, baseline)) {
    const gaps: number[] = [];
    for (const day of latest) {
      const found = compare(figure, baseline.norms, day);
      if (!found || surprise(found.norm, found.gap) < 2.5) break;
      gaps.push(found.gap);
    }
    const norm = norms[figure.id];
    if (!norm || gaps.length === 0) continue;
    const shift = median(gaps);
    // A centre taken from so few periods is itself uncertain.
    const spread = Math.max(1.5 * norm.spread, Math.abs(shift) / 20);
    norms[figure.id] = { ...norm, centers: norm.centers.map((center) => center + shift), spread };
  }
  return norms;
}
