import { median, minBy, sumBy } from "es-toolkit";
import { columnNamed, plainName } from "../warehouse/columns.ts";
import { type Figure, levelOf, pointsOf, unitOf } from "./figures.ts";
import { learnNorm } from "./norm.ts";
import type { Scene, Sight } from "./scene.ts";

/** How a column has followed an input: its daily mean or total has been `factor` times the input's. */
export interface Link {
  column: string;
  /** Several for a union, whose rows are taken together. */
  inputs: string[];
  /** Null for the input's number of rows. */
  source: string | null;
  of: "mean" | "total";
  factor: number;
  unit: number;
  /** A `copy` is the same quantity by name or lineage. An `exact` one has tracked it far closer than chance would. */
  bond: "copy" | "exact" | "loose";
}

/** With no name or lineage to go by, this many of the inputs' columns are tried. */
const MAX_TRIED = 24;
const AGGREGATE_WORDS = /^(avg|average|mean|sum|total|daily|weekly|hourly)_|_(avg|average|mean|sum|total)$/g;
const stemOf = (name: string): string => plainName(name).replace(AGGREGATE_WORDS, "");

export function amountOn(sights: Sight[], column: string | null, of: Link["of"], day: number): number {
  if (column === null) return sumBy(sights, (sight) => sight.on(day)?.rows ?? 0) || Number.NaN;
  const values = sights.flatMap((sight) => sight.values(column, day) ?? []).filter(({ mean }) => mean !== null);
  const total = values.length > 0 ? sumBy(values, ({ mean, count }) => (mean ?? 0) * count) : Number.NaN;
  return of === "total" ? total : total / sumBy(values, ({ count }) => count);
}

/** The inputs that a link follows. None if any is out of sight. */
export function followedIn({ inputs }: Scene, link: Link | undefined): Sight[] {
  const sights = inputs.filter(({ urn }) => link?.inputs.includes(urn));
  return sights.length === link?.inputs.length ? sights : [];
}

export function linkFigure(scene: Scene, link: Link): Figure {
  const { column, source, of, factor, unit } = link;
  const sights = followedIn(scene, link);
  return {
    id: `link ${column}`,
    on: (day) =>
      levelOf(amountOn([scene.table], column, of, day), unit) -
      levelOf(factor * amountOn(sights, source, of, day), unit),
  };
}

export interface Source {
  input: Sight;
  name: string;
}

/** The inputs' measures that column lineage gives as a column's sources. */
export function declaredSources({ catalog, inputs }: Scene, column: string): Source[] {
  const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
  return catalog.sources
    .filter((source) => same(source.column, column))
    .flatMap(({ input: urn, inputColumn }) =>
      inputs
        .filter((input) => input.urn === urn)
        .flatMap((input) => input.measures.filter((name) => same(name, inputColumn)).map((name) => ({ input, name }))),
    );
}

interface Trial {
  link: Link;
  spread: number;
}

function scaleOf(table: Sight, column: string, of: Link["of"], days: number[]): { unit: number; spread: number } {
  const points = pointsOf({ on: (day) => amountOn([table], column, of, day) }, days);
  const unit = unitOf(points);
  return {
    unit,
    spread: learnNorm(points.map(({ day, value }) => ({ day, value: levelOf(value, unit) })))?.spread ?? 0,
  };
}

/** The sources that a column is under another name: both their mean and their spread within a day are its own. */
function lookalikes(table: Sight, column: string, all: Source[], days: number[]): Source[] {
  const same = ({ input, name }: Source, of: "mean" | "deviation", within: number): boolean => {
    const on = (day: number): number =>
      (table.values(column, day)?.[of] ?? Number.NaN) / (input.values(name, day)?.[of] ?? Number.NaN);
    const ratios = pointsOf({ on }, days).map(({ value }) => value);
    return Math.abs(median(ratios) - 1) < within;
  };
  return all.filter(
    (source) =>
      !columnNamed(table.probe.columns, source.name) && same(source, "mean", 0.15) && same(source, "deviation", 0.15),
  );
}

function learnLink(scene: Scene, column: string, all: (Source & { stem: string })[], days: number[]): Link[] {
  const { table, inputs } = scene;
  const scales = { mean: scaleOf(table, column, "mean", days), total: scaleOf(table, column, "total", days) };
  const attempt = (sights: Sight[], source: string | null, of: Link["of"]): Trial[] => {
    const ratio = (day: number): number => amountOn([table], column, of, day) / amountOn(sights, source, of, day);
    const ratios = pointsOf({ on: ratio }, days).map(({ value }) => value);
    const factor = ratios.length >= Math.max(4, days.length / 2) ? median(ratios) : 0;
    if (factor === 0) return [];
    const link: Link = {
      column,
      inputs: sights.map(({ urn }) => urn),
      source,
      of,
      factor,
      unit: scales[of].unit,
      bond: "loose",
    };
    const spread = learnNorm(pointsOf(linkFigure(scene, link), days))?.spread ?? Number.POSITIVE_INFINITY;
    // A mean needs no complete day and survives a change of volume, so a total has to be clearly better.
    return [{ link, spread: of === "total" ? 1.5 * spread + 1e-4 : spread }];
  };
  /** Each source alone, and those of one name together. */
  const attempts = (sources: Source[]): Trial[] =>
    [...new Set(sources.map(({ name }) => name))].flatMap((name) => {
      const holders = sources.filter((source) => source.name === name).map(({ input }) => input);
      const groups = [...holders.map((input) => [input]), ...(holders.length > 1 ? [holders] : [])];
      return groups.flatMap((sights) => [...attempt(sights, name, "mean"), ...attempt(sights, name, "total")]);
    });

  const declared = declaredSources(scene, column);
  const stem = stemOf(column);
  const named = declared.length > 0 ? declared : all.filter((source) => source.stem === stem);
  const counts = [...inputs.map((input) => [input]), ...(inputs.length > 1 ? [inputs] : [])];
  const counted = counts.flatMap((sights) => attempt(sights, null, "total"));
  // A count of rows can resemble a column by coincidence.
  const isCount = counted.some(({ spread }) => spread < 0.1 * scales.total.spread);
  const related = named.length > 0 || isCount ? named : lookalikes(table, column, all.slice(0, MAX_TRIED), days);
  const tried = attempts(related.length > 0 ? related : all.slice(0, MAX_TRIED));
  const own = scales.mean.spread;
  if (new Set(related.map(({ name }) => stemOf(name))).size === 1) {
    const copy = minBy(
      tried.filter(({ link }) => link.factor > 0.75 && link.factor < 1.33),
      ({ spread }) => spread,
    );
    // With several inputs, some of the rows may come from another that calls the column something else.
    if (copy && copy.spread <= (inputs.length > 1 ? 0.35 : named.length > 0 ? 1.5 : 1) * own + 0.002)
      return [{ ...copy.link, bond: "copy" }];
  }
  const best = minBy([...tried, ...counted], ({ spread }) => spread);
  if (!best || best.spread >= 0.6 * own) return [];
  const { source, factor } = best.link;
  // A summary that has tracked a column one for one is that column, whatever it is called.
  if (source !== null && Math.abs(factor - 1) < 0.02 && best.spread < 0.4 * own)
    return [{ ...best.link, bond: "copy" }];
  return [{ ...best.link, bond: best.spread < 0.1 * own ? "exact" : "loose" }];
}

export function learnLinks(scene: Scene, days: number[]): Link[] {
  // A week's mean is not its first day's.
  if (scene.table.step > 1 && scene.inputs.some(({ step }) => step !== scene.table.step)) return [];
  const all = scene.inputs.flatMap((input) => input.measures.map((name) => ({ input, name, stem: stemOf(name) })));
  return scene.inputs.length > 0 ? scene.table.measures.flatMap((column) => learnLink(scene, column, all, days)) : [];
}
