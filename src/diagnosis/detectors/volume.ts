import { minBy, sumBy } from "es-toolkit";
import { median } from "../../base/statistics.ts";
import { figure, percent } from "../../base/text.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { TableSeries } from "../series.ts";
import { type Episode, findEpisode, isLargeOrLevel } from "../stats/episodes.ts";
import { type DailySeries, robustStats, stepSpread, valuesOf, zScore } from "../stats/robust.ts";
import { CHANGE, HISTORY, RECOMPUTATION, ROWS } from "../thresholds.ts";

import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";
import { inputColumns, meanMoves, nullsMove, rowsShortfall } from "./input-moves.ts";

/** Some of the inputs' rows, which a filter might keep. */
interface RowCount {
  inputs: TableSeries[];
  count: DailySeries;
  /** It counts all the rows of those inputs, with no filter. */
  whole?: boolean;
}

/** Each input's rows, their union, and the rows that the commonest kinds of filter would keep. */
function candidatesOf({ inputs, timeline }: CheckContext): RowCount[] {
  const union = { inputs, whole: true, count: (day: number) => sumBy(inputs, (input) => input.rows(day) || 0) };
  const filtered = inputs.flatMap((input) => {
    const counted = (column: string, ...less: ("zeros" | "negatives")[]): DailySeries[] => [
      (day) => input.stat(column, "count", day) - sumBy(less, (kind) => input.stat(column, kind, day)),
      (day) => input.rows(day) - sumBy(less, (kind) => input.stat(column, kind, day)),
    ];
    const byLabel = Object.entries(input.on(timeline.periods[1] ?? 0)?.labels ?? {}).flatMap(([column, labels]) =>
      Object.keys(labels).flatMap((label): DailySeries[] => {
        const rows = (day: number): number => input.on(day)?.labels?.[column]?.[Number(label)] ?? 0;
        return [rows, (day) => input.rows(day) - rows(day)];
      }),
    );
    return [
      ...input.columnsWith("measure", "label", "time").flatMap((column) => counted(column).slice(0, 1)),
      ...input
        .columnsWith("measure")
        .flatMap((column) => [...counted(column, "zeros"), ...counted(column, "zeros", "negatives")]),
      ...byLabel,
    ].map((count) => ({ inputs: [input], count }));
  });
  const wholes = inputs.map((input) => ({ inputs: [input], whole: true, count: (day: number) => input.rows(day) }));
  return [...wholes, ...(inputs.length > 1 ? [union] : []), ...filtered];
}

/** Finds the count of input rows that the table's row count has followed most closely. */
export function followedCount(context: CheckContext): (RowCount & { spread: number }) | undefined {
  const { table, timeline } = context;
  const fitted = candidatesOf(context).flatMap((candidate) => {
    const shares = valuesOf((day) => Math.log(table.rows(day) / candidate.count(day)), timeline.periods);
    // A filter cannot keep more rows than pass it.
    const fits =
      shares.length >= timeline.periods.length * HISTORY.coverage &&
      (candidate.whole || median(shares) < RECOMPUTATION.matters);
    return fits ? [{ ...candidate, spread: stepSpread(shares) }] : [];
  });
  return minBy(fitted, ({ spread, whole }) => (whole ? spread : ROWS.filterFit * spread + 1e-6));
}

/** Whether the inputs' values moved in a way that could change what an unknown filter keeps. */
function mixMoved(context: CheckContext, { onset: days, latest }: Episode): boolean {
  const { table, timeline } = context;
  const before = timeline.periods.filter((day) => day < (days[0] ?? 0));
  const usualMean = (series: TableSeries, column: string): number =>
    median(valuesOf((day) => series.stat(column, "mean", day), before));
  const ownMeans = table.columnsWith("measure").map((column) => usualMean(table, column));
  const mayBeTested = inputColumns(context, "measure").filter(({ input, column }) =>
    ownMeans.every((own) => !(Math.abs(own / usualMean(input, column) - 1) < ROWS.sameMean)),
  );
  return (
    mayBeTested.some((source) => median(meanMoves(source, days)) >= Math.log(CHANGE.ratio)) ||
    inputColumns(context, "measure", "label", "time").some(
      (source) => nullsMove(source, days) >= latest.size * CHANGE.explains,
    )
  );
}

/** Finds a change in the share of its inputs' rows that the table keeps. */
function lostShare(context: CheckContext, followed: RowCount & { spread: number }): Detection[] {
  const { table, timeline } = context;
  const isFixed = followed.spread < ROWS.fixedShareSpread;
  const share = (day: number): number =>
    followed.inputs.every((input) => !input.on(day) || input.isSettled(day))
      ? Math.log(table.rows(day) / followed.count(day))
      : Number.NaN;
  const ownRows = (day: number): number => Math.log(table.rows(day));
  const episode = findEpisode(timeline, {
    series: share,
    learn(reference) {
      const [usual, usualRows] = [robustStats(share, reference), robustStats(ownRows, reference)];
      return (day) => {
        const shift = share(day) - usual.center(day);
        const [observed, expected] = [Math.exp(share(day)), Math.exp(usual.center(day))];
        const least = isFixed
          ? RECOMPUTATION.least
          : shift < 0
            ? -Math.log(1 - ROWS.shareLoss)
            : Math.log(ROWS.shareGain);
        // A summary's rows grow more slowly than its input's, so its share moves with the volume while its own rows do not.
        const ownShift = Math.sign(shift) * (ownRows(day) - usualRows.center(day));
        if (Math.abs(shift) < least || (!isFixed && ownShift < least * ROWS.ownMove)) return undefined;
        const noise = isFixed
          ? 1 / (2 * table.rows(day))
          : Math.sqrt(Math.max(0, 1 - expected) / (expected * followed.count(day)));
        return { z: zScore(shift, usual, noise), size: 1 - Math.exp(-Math.abs(shift)), observed, expected };
      };
    },
  });
  if (!episode || !isLargeOrLevel(episode, timeline.periods.at(-1))) return [];
  const { observed, expected } = episode.latest;
  // A table whose own rows are as usual while its input's are not has kept out a flood of junk.
  const keptOutFlood =
    observed < expected &&
    episode.latest.size >= ROWS.entityLoss &&
    rowsShortfall(table, episode.onset) < ROWS.shareLoss * ROWS.ownMove;
  // History cannot show whether a filter keeps nulls in a column that has never had any.
  const keptNewNulls = !followed.whole && observed > expected && mixMoved(context, episode);
  // More rows than usual are no duplicates while the input has enough for them.
  const isCarried =
    keptOutFlood ||
    keptNewNulls ||
    (!isFixed && (mixMoved(context, episode) || (observed > expected && observed <= 1)));
  const names = followed.inputs.map(({ urn }) => nameOf(urn)).join(" and ");
  return fromEpisode(context, episode, () => ({
    failureClass: observed > expected ? "duplication" : "volume_loss",
    description: `has had ${percent(observed / expected)} of its usual rows for each row of ${names}`,
    evidence: { share_of_input: figure(observed), usual_share_of_input: figure(expected) },
    query: queryShowing(table),
    attribution: isCarried ? "carried" : "own",
  }));
}

/** Finds missing entities in a table that has one row for each in every period, such as one for each store. */
function lostEntities(context: CheckContext): Detection[] {
  const { table, timeline, inputs } = context;
  const rows = (day: number): number => Math.log(table.rows(day));
  const episode = findEpisode(timeline, {
    series: rows,
    learn(reference) {
      const usual = robustStats(rows, reference);
      return (day) => {
        const [observed, expected] = [table.rows(day), Math.exp(usual.center(day))];
        const size = 1 - observed / expected;
        // A feed that skips hours is judged by those hours.
        const { hours = [] } = table.on(day) ?? {};
        const byHours = table.schedule.hours ? 1 - hours.filter((count) => count > 0).length / 24 : 0;
        return size - byHours >= ROWS.entityLoss
          ? { z: zScore(rows(day) - usual.center(day), usual, 0.5 / expected), size, observed, expected }
          : undefined;
      };
    },
  });
  return fromEpisode(context, episode, ({ days, latest }) => ({
    failureClass: "volume_loss",
    description: `has had ${latest.observed} rows a period, against its steady ${Math.round(latest.expected)},`,
    evidence: { rows: latest.observed, usual_rows: Math.round(latest.expected) },
    query: queryShowing(table),
    attribution: inputs.some((input) => rowsShortfall(input, days) >= latest.size * ROWS.inputLoss) ? "carried" : "own",
  }));
}

/** Finds too few or too many rows. A root table of events is never blamed, because its volume is a real-world fact. */
export function volumeFaults(context: CheckContext): Detection[] {
  const { table, inputs } = context;
  const followed =
    inputs.length > 0 && inputs.every(({ step }) => step >= table.step) ? followedCount(context) : undefined;
  const isCopy = followed?.whole && followed.spread < ROWS.fixedShareSpread;
  if (followed && (!table.schedule.steady || isCopy)) return lostShare(context, followed);
  return table.schedule.steady ? lostEntities(context) : [];
}
