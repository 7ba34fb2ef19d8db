import { median, minBy } from "es-toolkit";
import { plainName } from "../warehouse/columns.ts";
import { type Figure, levelOf, pointsOf, unitOf } from "./figures.ts";
import { learnNorm } from "./norm.ts";
import type { Scene, Sight } from "./scene.ts";

/** How a column has followed an input: its daily mean or total has been `factor` times the input's. */
export interface Link {
  column: string;
  input: string;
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

export function amountOn(sight: Sight, column: string | null, of: Link["of"], day: number): number {
  if (column === null) return sight.on(day)?.rows ?? Number.NaN;
  const { mean = null, count = 0 } = sight.values(column, day) ?? {};
  return mean === null ? Number.NaN : mean * (of === "total" ? count : 1);
}

export function linkFigure({ table, inputs }: Scene, { column, input, source, of, factor, unit }: Link): Figure {
  const sight = inputs.find(({ urn }) => urn === input);
  return {
    id: `link ${column}`,
    on: (day) =>
      sight &&
      levelOf(amountOn(table, column, of, day), unit) - levelOf(factor * amountOn(sight, source, of, day), unit),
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

export function learnLinks(scene: Scene, days: number[]): Link[] {
  const { table, inputs } = scene;
  const all = inputs.flatMap((input) => input.measures.map((name) => ({ input, name, stem: stemOf(name) })));

  return table.measures.flatMap((column): Link[] => {
    const own = (of: Link["of"]) => {
      const points = pointsOf({ on: (day) => amountOn(table, column, of, day) }, days);
      const unit = unitOf(points);
      const spread = learnNorm(points.map(({ day, value }) => ({ day, value: levelOf(value, unit) })))?.spread ?? 0;
      return { unit, spread };
    };
    const scales = { mean: own("mean"), total: own("total") };
    const tryLink = (input: Sight, source: string | null, of: Link["of"]): { link: Link; spread: number }[] => {
      const ratio = (day: number): number => amountOn(table, column, of, day) / amountOn(input, source, of, day);
      const ratios = pointsOf({ on: ratio }, days).map(({ value }) => value);
      if (ratios.length < Math.max(4, days.length / 2)) return [];
      const link: Link = {
        column,
        input: input.urn,
        source,
        of,
        factor: median(ratios),
        unit: scales[of].unit,
        bond: "loose",
      };
      const spread = learnNorm(pointsOf(linkFigure(scene, link), days))?.spread ?? Number.POSITIVE_INFINITY;
      // A mean needs no complete day, so it wins a tie with a total.
      return link.factor === 0 ? [] : [{ link, spread: spread + (of === "total" ? 1e-4 : 0) }];
    };
    const tryEach = (sources: Source[]): ReturnType<typeof tryLink> =>
      sources.flatMap(({ input, name }) => [...tryLink(input, name, "mean"), ...tryLink(input, name, "total")]);

    const declared = declaredSources(scene, column);
    const stem = stemOf(column);
    const related = declared.length > 0 ? declared : all.filter((source) => source.stem === stem);
    const alike = tryEach(declared.length > 1 ? [] : related).filter(
      ({ link }) => link.factor > 0.75 && link.factor < 1.33,
    );
    const copy = minBy(alike, ({ spread }) => spread);
    if (copy && copy.spread <= 1.2 * scales.mean.spread + 0.002) return [{ ...copy.link, bond: "copy" }];

    const tried = [
      ...tryEach(related.length > 0 ? related : all.slice(0, MAX_TRIED)),
      ...inputs.flatMap((input) => tryLink(input, null, "total")),
    ];
    const best = minBy(tried, ({ spread }) => spread);
    if (!best || best.spread >= 0.6 * scales.mean.spread) return [];
    return [{ ...best.link, bond: best.spread < 0.1 * scales.mean.spread ? "exact" : "loose" }];
  });
}
