import { minBy, range, sumBy } from "es-toolkit";
import { median } from "../../base/statistics.ts";
import { figure } from "../../base/text.ts";
import { nameOf } from "../../datahub/urn.ts";
import { summaryMeasureOf } from "../measures.ts";
import type { TableSeries } from "../series.ts";
import { type Episode, findEpisode } from "../stats/episodes.ts";
import { type DailySeries, logLikeScale, robustStats, stepSpread, valuesOf, zScore } from "../stats/robust.ts";
import { CHANGE, DRIFT, HISTORY } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";
import { type InputColumn, inputColumns, meanMoves, sourcesAmong, volumeRatios } from "./input-moves.ts";

/** With no lineage or name to go by, this many of the inputs' columns are tried. */
const MAX_TRIED = 24;

type Aggregate = "mean" | "total";

/** An aggregate of the inputs that a column has followed, and how closely. */
interface InputFit {
  /** The input columns. A union has several, and a column that counts rows has none. */
  sources: InputColumn[];
  own: DailySeries;
  /** The column's level, and its residual from what the inputs predict. Both are roughly logarithmic. */
  level: DailySeries;
  residual: DailySeries;
  /** The share of the column's day-to-day variation that is left over. */
  unexplained: number;
  aggregate: Aggregate;
}

/** The first of some equal parts of a list that is sorted oldest first. */
const oldestOf = (values: number[], parts: number): number[] =>
  values.slice(0, Math.max(DRIFT.oldest.periods, values.length / parts));

function aggregateOf(sources: InputColumn[], aggregate: Aggregate): DailySeries {
  return (day) => {
    const present = sources.filter(({ input, column }) => Number.isFinite(input.stat(column, "mean", day)));
    const count = sumBy(present, ({ input, column }) => input.stat(column, "count", day));
    const total = sumBy(
      present,
      ({ input, column }) => input.stat(column, "mean", day) * input.stat(column, "count", day),
    );
    return count === 0 ? Number.NaN : aggregate === "total" ? total : total / count;
  };
}

function fitTo(
  { table, timeline }: CheckContext,
  column: string,
  aggregate: Aggregate,
  sources: InputColumn[],
  source: DailySeries,
): InputFit[] {
  const own = aggregateOf([{ input: table, column }], aggregate);
  const { periods } = timeline;
  // The oldest periods are the likeliest to be from before any fault.
  const ratios = valuesOf((day) => own(day) / source(day), periods);
  if (ratios.length < Math.max(DRIFT.leastPeriods, periods.length * HISTORY.coverage)) return [];
  const factor = median(oldestOf(ratios, DRIFT.oldest.forFactor));
  const scale = logLikeScale(valuesOf(own, oldestOf(periods, DRIFT.oldest.forScale)));
  const level = (day: number): number => scale(own(day));
  const residual = (day: number): number => level(day) - scale(factor * source(day));
  const unexplained = stepSpread(valuesOf(residual, periods)) / (stepSpread(valuesOf(level, periods)) || 1e-9);
  return factor === 0 ? [] : [{ sources, own, level, residual, unexplained, aggregate }];
}

function bestFit(context: CheckContext, column: string, candidates: InputColumn[]): InputFit | undefined {
  const { inputs, timeline } = context;
  const groups = [...new Set(candidates.map((source) => source.column))].flatMap((name) => {
    const holders = candidates.filter((source) => source.column === name);
    return [...holders.map((source) => [source]), ...(holders.length > 1 ? [holders] : [])];
  });
  const rowsOf =
    (some: TableSeries[]): DailySeries =>
    (day) =>
      sumBy(some, (input) => input.rows(day) || 0) || Number.NaN;
  const fits = [
    ...groups.flatMap((sources) =>
      (["mean", "total"] as const).flatMap((kind) => fitTo(context, column, kind, sources, aggregateOf(sources, kind))),
    ),
    ...[...inputs.map((input) => [input]), inputs].flatMap((some) => fitTo(context, column, "total", [], rowsOf(some))),
  ];
  const spreadOf = ({ residual }: InputFit): number => stepSpread(valuesOf(residual, timeline.periods));
  const mean = aggregateOf([{ input: context.table, column }], "mean");
  const means = valuesOf(mean, timeline.periods);
  const ownSpread = stepSpread(means.map(logLikeScale(means)));
  const best = minBy(fits, (fit) =>
    fit.aggregate === "total" ? DRIFT.totalFit * spreadOf(fit) + 1e-4 : spreadOf(fit),
  );
  return best && { ...best, unexplained: spreadOf(best) / (ownSpread || 1e-9) };
}

/** Whether the inputs moved enough, and in time, to have moved a column that does not follow them exactly. */
function isCarried(
  context: CheckContext,
  fit: InputFit | undefined,
  candidates: InputColumn[],
  { onset: days, latest }: Episode,
): boolean {
  const { table, inputs } = context;
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  const volumeMoved = (input: TableSeries, on: number[]): boolean =>
    volumeRatios(input, on).some((ratio) => Math.abs(Math.log(ratio)) >= Math.log(DRIFT.moves.none));
  if (!fit) {
    const reaching = range(first - (table.schedule.steady ? DRIFT.windowDays : 0), last + table.step);
    const moved = candidates.some((source) => Math.max(...meanMoves(source, reaching)) >= Math.log(CHANGE.ratio));
    return moved || (table.schedule.steady && inputs.some((input) => volumeMoved(input, reaching)));
  }
  // A count of different things grows with the volume, but not in proportion.
  if (fit.aggregate === "total" && inputs.some((input) => volumeMoved(input, days))) return true;
  // A slice of the input can move as much more than the whole as it is smaller.
  const share = Math.min(1, table.rows(last) / sumBy(fit.sources, ({ input }) => input.rows(last) || 0));
  const leverage = table.schedule.steady ? 1 : share;
  return fit.sources.some(
    (source) =>
      median(meanMoves(source, days, leverage < DRIFT.slice ? CHANGE.z : 0)) >=
      leverage * latest.size * CHANGE.explains,
  );
}

/** Whether a source moved far more than the residual did. Even an exact fit is unreliable on such a day. */
function isDwarfed(fit: InputFit | undefined, { onset: days, latest }: Episode): boolean {
  return fit?.sources.some((source) => median(meanMoves(source, days)) * CHANGE.explains >= latest.size) ?? false;
}

function driftOf(context: CheckContext, column: string, all: InputColumn[]): Detection[] {
  const { table, timeline, lookups, catalog } = context;
  const named = sourcesAmong(context, column, all);
  const candidates = named.length > 0 ? named : all.slice(0, MAX_TRIED);
  const declared = catalog.sources.some((source) => source.column.toLowerCase() === column.toLowerCase());
  const isCoarser = ({ input }: InputColumn): boolean => input.step > table.step;
  // A value from a dimension, a time or a monthly table depends on the mix of rows, which is not measured here.
  if ((declared && named.length === 0) || named.some(isCoarser)) return [];
  const best = bestFit(context, column, candidates);
  // Any constant fits any other exactly, so that counts only if lineage or a name links the columns.
  const kind =
    !best || (named.length === 0 && stepSpread(valuesOf(best.own, timeline.periods)) === 0)
      ? "none"
      : best.unexplained < DRIFT.exact
        ? "exact"
        : best.unexplained < (named.length > 0 ? 1 : DRIFT.loose)
          ? "loose"
          : "none";
  const fit = kind === "none" ? undefined : best;
  const mayBeLookedUp = all.some(isCoarser) || lookups.some((lookup) => lookup.columnsWith("measure").length > 0);
  if (!fit && named.length === 0 && mayBeLookedUp) return [];

  const own = fit?.own ?? aggregateOf([{ input: table, column }], "mean");
  const scale = logLikeScale(valuesOf(own, oldestOf(timeline.periods, DRIFT.oldest.forScale)));
  const level = fit?.level ?? ((day: number): number => scale(own(day)));
  const residual = fit?.residual ?? level;
  const sourceRows = (day: number): number => sumBy(fit?.sources ?? [], ({ input }) => input.rows(day) || 0);
  const isSample =
    !table.schedule.steady ||
    median(valuesOf((day) => table.rows(day) / sourceRows(day), timeline.periods)) > DRIFT.slice;
  const least = Math.log(DRIFT.moves[kind]);
  const episode = findEpisode(timeline, {
    series: residual,
    mayWander: kind !== "exact",
    learn(reference) {
      const [usual, usualLevel, usualOwn] = [
        robustStats(residual, reference),
        robustStats(level, reference),
        robustStats(own, reference),
      ];
      const variation = median(
        valuesOf((day) => table.stat(column, "deviation", day) / Math.abs(table.stat(column, "mean", day)), reference),
      );
      return (day) => {
        const shift = residual(day) - usual.center(day);
        const ownShift = Math.sign(shift) * (level(day) - usualLevel.center(day));
        // If only the source moved, a filter may have kept junk out. A total, though, should have moved with its
        // source.
        if (Math.abs(shift) < least || (ownShift < least * DRIFT.ownMove && fit?.aggregate !== "total"))
          return undefined;
        // A subset of the input's rows has sampling noise, which is larger the fewer rows it has.
        const rows = table.stat(column, "count", day);
        const unsampled = fit
          ? Math.max(0, 1 - rows / sumBy(fit.sources, (source) => source.input.stat(source.column, "count", day) || 0))
          : 1;
        const noise = !isSample ? 0 : variation * Math.sqrt(unsampled / rows) || 0;
        return {
          z: zScore(shift, usual, noise),
          size: Math.abs(shift),
          observed: own(day),
          expected: usualOwn.center(day),
        };
      };
    },
  });
  const [source] = fit?.sources ?? [];
  const against = source ? `${source.column} in ${nameOf(source.input.urn)} does` : "its inputs do";
  const aggregate = fit?.aggregate ?? "mean";
  return fromEpisode(context, episode, (found) => ({
    failureClass: "distribution_shift",
    column,
    description: `has had the ${aggregate} of ${column} at ${figure(found.latest.observed)}, against ${figure(found.latest.expected)} before, which ${against} not explain,`,
    evidence: { [aggregate]: figure(found.latest.observed), [`usual_${aggregate}`]: figure(found.latest.expected) },
    query: queryShowing(table, (quote) => [
      `${aggregate === "mean" ? "AVG" : "SUM"}(${quote(column)}) AS ${aggregate}`,
    ]),
    measure: summaryMeasureOf(column, aggregate),
    attribution: (kind === "exact" ? isDwarfed(fit, found) : isCarried(context, fit, candidates, found))
      ? "carried"
      : "own",
  }));
}

/** Finds columns that have moved although the input aggregates that they always followed have not. */
export function driftsFromInputs(context: CheckContext): Detection[] {
  const { table, inputs, unprobedInputs } = context;
  // A weekly table cannot be compared with daily inputs, and an input that was not probed may be the one that moved.
  if (inputs.length === 0 || unprobedInputs.length > 0 || inputs.some(({ step }) => step < table.step)) return [];
  const all = inputColumns(context, "measure");
  return table.columnsWith("measure").flatMap((column) => driftOf(context, column, all));
}
