import { median } from "../../base/statistics.ts";
import { figure, percent } from "../../base/text.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import { MAX_CODE_VALUES } from "../../warehouse/survey.ts";
import { summaryMeasureOf, type ValueKind, valueShareOf } from "../measures.ts";
import type { TableSeries } from "../series.ts";
import { type Episode, findEpisode, zForRunOf } from "../stats/episodes.ts";
import { binomialZ, type DailySeries, robustStats, valuesOf, zScore } from "../stats/robust.ts";
import { SCALE, SEGMENTS, SHARES, SIGNIFICANCE } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";
import { attributionOf, isNewestOfLookup } from "./input-moves.ts";

// Values that only a pipeline gives a column: zeros, signs and dates that it never had, or one value throughout.

const shareOf =
  (kind: ValueKind) =>
  (table: TableSeries, column: string): DailySeries => {
    const { of } = valueShareOf(column, kind);
    return (day) => of(table.on(day));
  };

/** Finds an episode in which the share of one kind of value jumped. `least` gives the smallest jump that counts. */
function findJump(
  { table, timeline }: CheckContext,
  column: string,
  kind: ValueKind,
  least: (usual: number, reference: number[]) => number,
): Episode | undefined {
  const count = (day: number): number => table.stat(column, "count", day);
  const share = shareOf(kind)(table, column);
  return findEpisode(timeline, {
    series: share,
    isSuspect: (day) => share(day) >= SHARES.novel,
    learn(reference) {
      const usual = robustStats(share, reference);
      const shares = reference.map(share);
      const [leastSize, never] = [least(median(shares), reference), Math.max(...shares) === 0];
      return (day) => {
        const [observed, expected] = [share(day), usual.center(day)];
        const size = observed - expected;
        if (size < Math.max(leastSize, SHARES.novel)) return undefined;
        const byChance = binomialZ(observed, expected, count(day), reference.length);
        const isSure = never && observed === 1 && (kind === "invalid" || isAwayFromZero(table, column, reference));
        return {
          z: isSure ? Math.max(byChance, SIGNIFICANCE.z) : Math.min(byChance, zScore(size, usual)),
          size,
          observed,
          expected,
        };
      };
    },
  });
}

/** Whether a column's mean stays far from zero. One that wanders, as a temperature does, may change sign naturally. */
function isAwayFromZero(table: TableSeries, column: string, reference: number[]): boolean {
  const mean = (day: number): number => table.stat(column, "mean", day);
  return Math.abs(median(valuesOf(mean, reference))) >= SCALE.awayFromZero * robustStats(mean, reference).spread;
}

const sharesOf = ({ latest }: Episode): string =>
  `in ${percent(latest.observed)} of its rows, against ${percent(latest.expected)} before,`;
const evidenceOf = ({ latest }: Episode): Record<string, number> => ({
  share: figure(latest.observed),
  usual_share: figure(latest.expected),
});
const showRange = (table: TableSeries, column: string): string =>
  queryShowing(table, (quote) => [`MIN(${quote(column)}) AS lowest`, `MAX(${quote(column)}) AS highest`]);

/** Finds infinities, impossible dates, and values of a sign that a column never had. */
export function invalidValues(context: CheckContext): Detection[] {
  const { table } = context;
  const measures = table.columnsWith("measure");
  return table.columnsWith("measure", "time").flatMap((column) => {
    const describe = (what: string, kind: ValueKind, least: Parameters<typeof findJump>[3]): Detection[] =>
      fromEpisode(context, findJump(context, column, kind, least), (found) => ({
        failureClass: "invalid_values",
        column,
        description: `has ${what} in ${column} ${sharesOf(found)}`,
        evidence: evidenceOf(found),
        measure: valueShareOf(column, kind),
        attribution: attributionOf(context, column, found.onset, found.latest.size, shareOf(kind)),
        query: showRange(table, column),
      }));
    const leastOfSign = (usual: number, reference: number[]): number => {
      if (!isAwayFromZero(table, column, reference)) return Number.POSITIVE_INFINITY;
      return usual < SHARES.never ? SHARES.novel : Math.max(SHARES.most, SHARES.turnedOver - usual);
    };
    return [
      ...describe(measures.includes(column) ? "infinities" : "impossible dates", "invalid", () => 0),
      ...describe("negative values", "negatives", leastOfSign),
      ...describe("positive values", "positives", leastOfSign),
    ];
  });
}

/** Finds columns that have filled with zeros. If every measure has, the period is an empty load. */
export function zeroSpikes(context: CheckContext): Detection[] {
  const { table } = context;
  const measures = table.columnsWith("measure");
  const isAllZeros = (day: number): boolean =>
    measures.every((column) => table.stat(column, "zeros", day) === table.stat(column, "count", day));
  // A real drop in volume adds zeros to counts, so a column that has had zeros before must become almost all zeros.
  const least = (usual: number): number => (usual < SHARES.never ? SHARES.lost : SHARES.all - usual);
  return measures.flatMap((column) =>
    fromEpisode(context, findJump(context, column, "zeros", least), (episode) => ({
      ...(episode.days.every(isAllZeros)
        ? { failureClass: "empty_load", description: "has nothing but zeros" }
        : { failureClass: "distribution_shift", column, description: `has ${column} at zero ${sharesOf(episode)}` }),
      evidence: evidenceOf(episode),
      measure: valueShareOf(column, "zeros"),
      attribution: isNewestOfLookup(context, column, episode.days)
        ? "carried"
        : attributionOf(context, column, episode.onset, episode.latest.size, shareOf("zeros")),
      query: showRange(table, column),
    })),
  );
}

/** Whether a label column has one value all day. Each of its checksum's splits then has all the rows on one side. */
function isOneLabel(table: TableSeries, column: string, day: number): boolean {
  const { count = 0, halves = [] } = table.on(day)?.columns?.[column] ?? {};
  return halves.every((rows) => rows === 0 || rows === count);
}

/** The share of a day's values that the commonest has, as far as the counts show. */
function commonestShare(table: TableSeries, column: string, day: number): number {
  const counts = Object.values(table.on(day)?.labels?.[column] ?? {});
  const { count: values = Number.POSITIVE_INFINITY } = columnNamed(table.survey.columns, column)?.distinct ?? {};
  if (counts.length === 0 && values <= MAX_CODE_VALUES) return SHARES.commonest;
  return Math.max(table.stat(column, "zeros", day) || 0, ...counts) / table.stat(column, "count", day);
}

/** Finds columns that always varied and are now constant within a period, or identical from period to period. */
export function frozenColumns(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const before = new Map(timeline.periods.map((day, n) => [day, timeline.periods[n - 1] ?? Number.NaN]));
  const measures = table.columnsWith("measure");
  // A column with few labels shows the same fault as a lost segment.
  const labels = table.columnsWith("label").filter((column) => !table.survey.segments.includes(column));
  return [...measures, ...labels].flatMap((column) => {
    const isMeasure = measures.includes(column);
    const count = (day: number): number => table.stat(column, "count", day);
    const mean = (day: number): number => table.stat(column, "mean", day);
    const variation = (day: number): number =>
      isMeasure ? table.stat(column, "deviation", day) : Number(!isOneLabel(table, column, day));
    // SQLite's deviation is a difference of squares, and is never quite zero.
    const isConstant = (day: number): boolean =>
      count(day) >= SEGMENTS.leastRows && variation(day) <= 1e-6 * Math.abs(mean(day) || 0);
    const isRepeated = (day: number): boolean =>
      [mean, variation].every((series) => series(day) === series(before.get(day) ?? Number.NaN));
    const isFrozen = (day: number): boolean => isConstant(day) || isRepeated(day);
    const episode = findEpisode(timeline, {
      series: (day) => (count(day) > 0 ? Number(isFrozen(day)) : Number.NaN),
      isSuspect: isFrozen,
      learn(reference) {
        const variations = valuesOf(variation, reference);
        const found = { size: 1, observed: 0, expected: median(variations) };
        const quietDays = reference.filter((day) => isConstant(day) || variation(day) < found.expected * SHARES.quiet);
        const commonest = median(valuesOf((day) => commonestShare(table, column, day), reference)) || 0;
        const [alwaysVaried, alwaysMoved] = [found.expected > 0 && quietDays.length <= 1, !reference.some(isRepeated)];
        return (day) => {
          // A few rows can all have the commonest value by chance.
          const byChance = binomialZ(1, commonest, count(day), reference.length);
          if (isConstant(day) && alwaysVaried) return { ...found, z: Math.min(byChance, 2 * SIGNIFICANCE.z) };
          return isRepeated(day) && alwaysMoved ? { ...found, z: zForRunOf(SHARES.frozenPeriods) } : undefined;
        };
      },
    });
    return fromEpisode(context, episode, ({ days }) => ({
      failureClass: "distribution_shift",
      column,
      attribution: isNewestOfLookup(context, column, days) ? "carried" : "own",
      description: `has had ${column} frozen, although it always varied before,`,
      evidence: {},
      measure: isMeasure ? summaryMeasureOf(column, days.some(isConstant) ? "deviation" : "mean") : undefined,
      query: queryShowing(table, (quote) => [
        `COUNT(DISTINCT ${quote(column)}) AS different_values`,
        ...(isMeasure ? [`AVG(${quote(column)}) AS mean`] : []),
      ]),
    }));
  });
}
