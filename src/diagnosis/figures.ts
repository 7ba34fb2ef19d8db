import { median, sum } from "es-toolkit";
import { centerOn, learnNorm, type Norm, type Point } from "./norm.ts";
import type { Scene, Sight } from "./scene.ts";

/** A daily figure of a table or of its inputs, on a scale where equal steps are equally surprising. */
export interface Figure {
  id: string;
  on(day: number): number | undefined;
}

export type Norms = Record<string, Norm>;

export function pointsOf(figure: Pick<Figure, "on">, days: number[]): Point[] {
  return days.flatMap((day) => {
    const value = figure.on(day);
    return value !== undefined && Number.isFinite(value) ? [{ day, value }] : [];
  });
}

/** A figure beside its norm on one day, if both exist. */
export function compare(
  figure: Figure,
  norms: Norms,
  day: number,
): { norm: Norm; value: number; center: number; gap: number } | undefined {
  const norm = norms[figure.id];
  const value = norm && figure.on(day);
  if (!norm || value === undefined || !Number.isFinite(value)) return undefined;
  const center = centerOn(norm, day);
  return { norm, value, center, gap: value - center };
}

/** Ids name inputs by URN, and the table itself by nothing. */
export const ownerOf = (scene: Scene, sight: Sight): string => (sight === scene.table ? "" : sight.urn);

export function rowsFigure(scene: Scene, sight: Sight): Figure {
  return { id: `rows ${ownerOf(scene, sight)}`, on: (day) => Math.log(sight.on(day)?.rows ?? Number.NaN) };
}

/** The table's rows for each row of some inputs, taken together. */
export function shareFigure({ table }: Scene, inputs: Sight[]): Figure {
  return {
    id: `share ${inputs.length > 1 ? "all" : inputs[0]?.urn}`,
    on: (day) => Math.log((table.on(day)?.rows ?? 0) / sum(inputs.map((input) => input.on(day)?.rows ?? 0))),
  };
}

export function nullsFigure({ table }: Scene, column: string): Figure {
  return {
    id: `nulls ${column}`,
    on: (day) => 1 - (table.values(column, day)?.count ?? Number.NaN) / (table.on(day)?.rows ?? 0),
  };
}

export function keyFigure({ table }: Scene, kind: "repeats" | "copies"): Figure {
  return {
    id: `${kind} ${table.probe.key?.columns}`,
    on: (day) => (table.on(day)?.[kind] ?? Number.NaN) / (table.on(day)?.rows ?? 0),
  };
}

/** Logarithmic for a quantity well away from zero, such as a price, and linear for one around it, such as a profit. */
export function levelOf(value: number, unit: number): number {
  return Math.asinh(value / unit);
}

export function unitOf(points: Point[]): number {
  const typical = points.length > 0 ? median(points.map(({ value }) => Math.abs(value))) : 0;
  return Math.max(2 * (learnNorm(points)?.spread ?? 0), typical / 100) || 1;
}

export const meanId = (scene: Scene, sight: Sight, column: string): string => `mean ${ownerOf(scene, sight)} ${column}`;

export function meanFigure(scene: Scene, sight: Sight, column: string, units: Record<string, number>): Figure {
  const id = meanId(scene, sight, column);
  return { id, on: (day) => levelOf(sight.values(column, day)?.mean ?? Number.NaN, units[id] ?? 1) };
}
