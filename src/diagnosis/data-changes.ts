import { dateOf } from "../base/dates.ts";
import { figure, percent } from "../base/text.ts";
import { type CheckContext, whenOf } from "./detectors/detector.ts";
import type { DataChange } from "./diagnosis.ts";
import { findEpisode } from "./stats/episodes.ts";
import { type DailySeries, logLikeScale, robustStats, valuesOf, zScore } from "./stats/robust.ts";
import { CHANGE, SIGNIFICANCE } from "./thresholds.ts";

export interface RankedChange {
  change: DataChange;
  /** It began within the recent periods, so it is more likely to be behind the model's regression. */
  isRecent: boolean;
  strength: number;
}

/** Finds real-world changes in a root table: in its row count, its columns' means, and their shares of nulls. */
export function changesIn({ table, timeline }: CheckContext): RankedChange[] {
  const newest = timeline.periods.at(-1);
  const find = (column: string | null, what: string, series: DailySeries, isShare = false): RankedChange[] => {
    const scale = isShare ? (share: number): number => share : logLikeScale(valuesOf(series, timeline.periods));
    const level = (day: number): number => scale(series(day));
    const episode = findEpisode(
      { ...timeline, faultSince: undefined, acceptedThrough: undefined },
      {
        series: level,
        ignoresPrecedent: true,
        learn(reference) {
          const [usual, plain] = [robustStats(level, reference), robustStats(series, reference)];
          return (day) => {
            const size = Math.abs(level(day) - usual.center(day));
            const z = zScore(size, usual);
            const matters = z >= CHANGE.z && size >= (isShare ? CHANGE.nulls : Math.log(CHANGE.ratio));
            return matters
              ? { z: (z * SIGNIFICANCE.z) / CHANGE.z, size, observed: series(day), expected: plain.center(day) }
              : undefined;
          };
        },
      },
    );
    if (!episode) return [];
    // Of several separate changes, report only the last.
    const days = episode.days.slice(
      episode.days.findLastIndex((day, n) => day - (episode.days[n - 1] ?? 0) > CHANGE.apartPeriods * table.step),
    );
    const { observed, expected, z } = episode.latest;
    const [now, before] = [observed, expected].map((value) => (isShare ? percent(value) : figure(value)));
    const description = `${what} ${observed > expected ? "rose" : "fell"} from ${before} to ${now} ${whenOf(days, newest)}`;
    const when = { since: dateOf(days[0] ?? 0), ongoing: days.at(-1) === newest };
    return [
      {
        change: {
          urn: table.urn,
          column,
          ...when,
          observed: figure(observed),
          expected: figure(expected),
          description,
        },
        isRecent: (days[0] ?? 0) >= timeline.recentFrom,
        strength: z,
      },
    ];
  };
  return [
    ...find(null, "the number of rows", (day) => table.rows(day)),
    ...table
      .columnsWith("measure")
      .flatMap((column) => [
        ...find(column, `the mean of ${column}`, (day) => table.stat(column, "mean", day)),
        ...find(column, `the share of rows with no ${column}`, (day) => table.nullShare(column, day), true),
      ]),
  ];
}
