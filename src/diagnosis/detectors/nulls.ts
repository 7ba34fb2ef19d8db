import { sum } from "es-toolkit";
import { median } from "../../base/statistics.ts";
import { figure, percent } from "../../base/text.ts";
import { plainName } from "../../warehouse/columns.ts";
import { nullShareOf } from "../measures.ts";
import type { TableSeries } from "../series.ts";
import { type Episode, findEpisode } from "../stats/episodes.ts";
import { binomialZ, correlation, robustStats, valuesOf, zScore } from "../stats/robust.ts";
import { CHANGE, HISTORY, SEGMENTS, SHARES, SIGNIFICANCE } from "../thresholds.ts";
import {
  type CheckContext,
  type Detection,
  type FindingDraft,
  fromEpisode,
  queryShowing,
  remedyBySetting,
} from "./detector.ts";
import { inputColumns, nullsMove, rowsShortfall, sourcesAmong } from "./input-moves.ts";

const ROLES = ["measure", "label", "time", "opaque"] as const;

const nullsIn = (table: TableSeries, column: string, day: number): number =>
  table.rows(day) - table.stat(column, "count", day);

/** The columns whose nulls are correlated with this one's, as all the times of a cancelled flight are. */
function companionsOf(table: TableSeries, column: string, reference: number[]): string[] {
  const sharesOf = (name: string): number[] => reference.map((day) => table.nullShare(name, day));
  const own = sharesOf(column);
  if (own.filter((share) => share > 0).length < SHARES.togetherDays) return [];
  return table
    .columnsWith(...ROLES)
    .filter((other) => other !== column && correlation(own, sharesOf(other)) >= SHARES.together);
}

/** Finds an episode in which a column's share of nulls is too high. */
export function findSpike({ table, timeline }: CheckContext, column: string): Episode | undefined {
  const share = (day: number): number => table.nullShare(column, day);
  // Bursts of nulls vary by a factor and not by percentage points, so they are measured in log odds.
  const logOdds = (day: number): number =>
    Math.log((nullsIn(table, column, day) + 0.5) / (table.stat(column, "count", day) + 0.5));
  return findEpisode(timeline, {
    series: share,
    isSuspect: (day) => share(day) >= SHARES.novel,
    learn(reference) {
      const [usual, usualOdds] = [robustStats(share, reference), robustStats(logOdds, reference)];
      const companions = companionsOf(table, column, reference).map((name) => ({
        name,
        usual: robustStats((day) => table.nullShare(name, day), reference),
      }));
      const never = Math.max(...reference.map(share)) === 0;
      return (day) => {
        const [observed, expected, rows] = [share(day), usual.center(day), table.rows(day)];
        const size = observed - expected;
        if (size <= 0 || size < (expected < SHARES.never ? SHARES.novel : SHARES.lost * (1 - expected)))
          return undefined;
        const isWhole = observed >= SHARES.all;
        const rises = companions.map(({ name, usual }) => table.nullShare(name, day) - usual.center(day));
        // Correlated columns went null too, so a known kind of row has become more common. That is no fault.
        if (!isWhole && rises.some((rise) => rise >= size * SHARES.companionRise)) return undefined;
        const byChance = binomialZ(observed, expected, rows, reference.length);
        const byHistory = isWhole
          ? byChance
          : companions.length > 0
            ? zScore(size, usual)
            : zScore(logOdds(day) - usualOdds.center(day), usualOdds);
        // The binomial test has no power at a few rows a day, but a summary that has never had a null needs none.
        const z =
          never && table.schedule.steady && observed >= SHARES.most
            ? Math.max(byChance, SIGNIFICANCE.z)
            : Math.min(byChance, never ? byChance : byHistory);
        return { z, size, observed, expected };
      };
    },
  });
}

/** Whether the newest periods are null only because their values arrive later, as an outcome's do. */
export function isFilledLater(
  { table, observation, timeline }: CheckContext,
  column: string,
  { days, deviations }: Episode,
): boolean {
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  if (last !== timeline.periods.at(-1)) return false;
  const length = last - first + 1;
  if (length <= (observation.fillsLate[column] ?? -2) + table.step) return true;
  // Outcomes that arrive one by one leave more nulls the newer the day.
  const steps = deviations.slice(1).map(({ observed }, n) => observed - (deviations[n]?.observed ?? 0));
  const noise = 1 / Math.sqrt(table.rows(last));
  const rise = sum(steps);
  if (steps.length >= 2 && rise >= 2 * noise && steps.every((step) => step > -noise && step < SHARES.suddenStep * rise))
    return true;
  // On a first probe, a fixed wait looks like a fault. So a wait in the column's name, as in `revenue_7d`, decides.
  const wait = /(?:^|_|in|next)(\d+)_?(d|days?|w|weeks?)(?:_|$)/.exec(plainName(column));
  const stated = Number(wait?.[1]) * (wait?.[2]?.startsWith("w") ? 7 : 1);
  return deviations.every(({ observed }) => observed >= SHARES.most) && length <= stated + table.step;
}

/** Whether the inputs lacked enough values, or enough of the rows that a join looks up, to account for the nulls. */
function isCarried(context: CheckContext, column: string, { onset: days, latest }: Episode): boolean {
  const all = inputColumns(context, ...ROLES);
  const sources = sourcesAmong(context, column, all);
  const candidates = sources.length > 0 ? sources : all;
  const joined = new Set(
    candidates.flatMap(({ input }) => (context.inputs.length > 1 && input.schedule.steady ? input : [])),
  );
  const moves = [
    ...candidates.map((source) => nullsMove(source, days)),
    ...[...joined].map((input) => rowsShortfall(input, days)),
  ];
  return moves.some((move) => move >= latest.size * CHANGE.explains);
}

function attributionOf(
  context: CheckContext,
  column: string,
  episode: Episode,
): Pick<FindingDraft, "attribution" | "uncertainty"> {
  const { table, timeline } = context;
  if (isCarried(context, column, episode)) return { attribution: "carried" };
  // A yes-or-no column that is empty in all the newest periods may be an outcome. A second look, a day later, tells.
  const isBinary = table.survey.columns.some(({ name, distinct }) => name === column && distinct?.count === 2);
  const isPending =
    episode.days.at(-1) === timeline.periods.at(-1) && episode.deviations.every(({ observed }) => observed === 1);
  if (!isBinary || !isPending) return {};
  const configure = `let a guard watch it for a day, or ${remedyBySetting(table.urn, `ignore_columns: [${column}]`)}`;
  return {
    attribution: "uncertain",
    uncertainty: { why: "which may be an outcome that is filled in later", configure },
  };
}

const shownBy = (table: TableSeries, columns: string[]): string =>
  queryShowing(table, (quote) => columns.map((column, n) => `COUNT(${quote(column)}) AS not_null_${n + 1}`));

/** Finds columns that have gone null while the columns that are usually null with them have not. */
export function nullSpikes(context: CheckContext): Detection[] {
  return context.table.columnsWith(...ROLES).flatMap((column) => {
    const episode = findSpike(context, column);
    if (!episode || isFilledLater(context, column, episode)) return [];
    return fromEpisode(context, episode, ({ latest }) => ({
      failureClass: "null_spike",
      column,
      description: `has ${column} null or empty in ${percent(latest.observed)} of its rows, against ${percent(latest.expected)} before,`,
      evidence: { null_share: figure(latest.observed), usual_null_share: figure(latest.expected) },
      query: shownBy(context.table, [column]),
      measure: nullShareOf(column),
      ...attributionOf(context, column, episode),
    }));
  });
}

/** Finds columns whose usual nulls have been replaced by a value, such as a default. */
export function filledNulls(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const columns = table.columnsWith(...ROLES);
  const nullable = columns.filter((column) => timeline.periods.some((day) => nullsIn(table, column, day) > 0));
  return nullable.flatMap((column) => {
    const share = (day: number): number => table.nullShare(column, day);
    const episode = findEpisode(timeline, {
      series: (day) => Number(share(day) === 0),
      isSuspect: (day) => share(day) === 0,
      learn(reference) {
        const withNulls = reference.filter((day) => share(day) > 0);
        if (withNulls.length < reference.length * HISTORY.coverage) return undefined;
        const isTwin = (other: string): boolean =>
          other !== column &&
          withNulls.filter((day) => nullsIn(table, other, day) === nullsIn(table, column, day)).length >=
            SHARES.twinDays * withNulls.length;
        const twin = nullable.find(isTwin);
        const shares = valuesOf(share, reference);
        return (day) => {
          if (share(day) > 0) return undefined;
          const byTwin = twin && table.nullShare(twin, day) < SHARES.twinBroken ? nullsIn(table, twin, day) : 0;
          const byHistory = Math.min(...shares) * table.rows(day);
          const due = Math.max(
            byTwin,
            byHistory >= SEGMENTS.leastRows && median(shares) >= SHARES.novel ? byHistory : 0,
          );
          return due > 0
            ? { z: 2 + 2 * Math.sqrt(due), size: 1, observed: 0, expected: median(shares), twin }
            : undefined;
        };
      },
    });
    return fromEpisode(context, episode, ({ latest }) => ({
      failureClass: "distribution_shift",
      column,
      description: `has had the nulls in ${column}, usually ${percent(latest.expected)} of its rows, filled with a value`,
      evidence: { null_share: 0, usual_null_share: figure(latest.expected) },
      query: shownBy(table, latest.twin ? [column, latest.twin] : [column]),
      measure: nullShareOf(column),
    }));
  });
}
