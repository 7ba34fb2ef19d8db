import { median } from "../../base/statistics.ts";
import { figure, percent } from "../../base/text.ts";
import { segmentShareOf } from "../measures.ts";
import type { TableSeries } from "../series.ts";
import { findEpisode, zForRunOf } from "../stats/episodes.ts";
import { robustStats, valuesOf } from "../stats/robust.ts";
import { HISTORY, SEGMENTS, SHARES } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";

function rowsWith(table: TableSeries, column: string, label: number, day: number): number {
  const labels = table.on(day)?.labels?.[column];
  return labels ? (labels[label] ?? 0) : Number.NaN;
}

const labelsOn = (table: TableSeries, column: string, day: number): number[] =>
  Object.keys(table.on(day)?.labels?.[column] ?? {}).map(Number);

/** The hashes of the labels that have held a large share of some period's rows. */
function largeLabels({ table, timeline }: CheckContext, column: string): Set<number> {
  const isLarge = (label: number, day: number): boolean =>
    rowsWith(table, column, label, day) >= SEGMENTS.large * table.rows(day);
  return new Set(
    timeline.periods.flatMap((day) => labelsOn(table, column, day).filter((label) => isLarge(label, day))),
  );
}

/** Whether an input that usually has this label lacked it on these days too. Labels are compared by hash. */
function isAbsentAbove({ inputs }: CheckContext, label: number, days: number[]): boolean {
  const isAbsent = (input: TableSeries, column: string): boolean =>
    days.every((day) => !rowsWith(input, column, label, day)) &&
    input.periods.some((day) => rowsWith(input, column, label, day) > 0);
  return inputs.some((input) => input.survey.segments.some((column) => isAbsent(input, column)));
}

/** A new label that holds a large part of the lost label's `share` on a day, if there is one. */
function successorOf(
  table: TableSeries,
  column: string,
  share: number,
  day: number,
  earlier: number[],
): number | undefined {
  const isNew = (label: number): boolean =>
    earlier.filter((one) => rowsWith(table, column, label, one) > 0).length <= 1;
  return labelsOn(table, column, day).find(
    (label) => rowsWith(table, column, label, day) >= share * SEGMENTS.replaced * table.rows(day) && isNew(label),
  );
}

/** Whether large labels have ended twice before, as campaigns and app versions do. */
function hasTurnover({ table, timeline }: CheckContext, column: string, labels: number[], since: number): boolean {
  const earlier = timeline.periods.filter((day) => day < since);
  const hasEnded = (label: number): boolean =>
    earlier.slice(-table.recentDays).every((day) => !rowsWith(table, column, label, day)) &&
    earlier.filter((day) => rowsWith(table, column, label, day) >= SEGMENTS.large * table.rows(day)).length >=
      HISTORY.minPeriods;
  return labels.filter(hasEnded).length >= HISTORY.habitPrecedents;
}

function lostSegment(context: CheckContext, column: string, label: number): Detection[] {
  const { table, timeline, nameable } = context;
  const share = (day: number): number => rowsWith(table, column, label, day) / table.rows(day);
  const episode = findEpisode(timeline, {
    series: share,
    isSuspect: (day) => share(day) < SHARES.never,
    learn(reference) {
      const shares = valuesOf(share, reference.slice(-SEGMENTS.referenceWindows * table.recentDays));
      const usual = median(shares);
      // A label that every row carries, such as this month's name, is no segment.
      if (usual < SEGMENTS.large || usual > SHARES.all) return undefined;
      // A label that was fading has a low last share. The single lowest share is skipped, since it may be an old
      // incident.
      const thinnest = Math.min(shares.toSorted((a, b) => a - b)[1] ?? 0, shares.findLast((one) => one > 0) ?? 0);
      const rows = robustStats((day) => table.rows(day), reference);
      const nulls = median(valuesOf((day) => table.nullShare(column, day), reference));
      return (day) => {
        const held = table.rows(day) / rows.center(day);
        const wentNull = table.nullShare(column, day) - nulls >= usual * SEGMENTS.replaced;
        if (share(day) > usual * SEGMENTS.gone || held < SEGMENTS.othersHold * (1 - usual) || wentNull)
          return undefined;
        // If a new label has taken its place, it is not just having a slow day.
        const isReplaced = thinnest > 0 && successorOf(table, column, usual, day, reference) !== undefined;
        const due = (isReplaced ? usual : thinnest) * table.rows(day);
        const byRecord = table.schedule.steady && thinnest > 0 ? zForRunOf(SEGMENTS.absentPeriods) : 0;
        const z = due >= SEGMENTS.leastRows || (isReplaced && !table.schedule.steady) ? 2 * Math.sqrt(due) : byRecord;
        return { z, size: 1, observed: share(day), expected: usual, held };
      };
    },
  });

  return fromEpisode(context, episode, ({ days, latest }) => {
    const [first = 0, last = 0] = [days[0], days.at(-1)];
    const nameOf = (one: number): string | undefined =>
      nameable.includes(column) ? table.probe.names[column]?.[one] : undefined;
    const successor = successorOf(
      table,
      column,
      latest.expected,
      last,
      timeline.periods.filter((day) => day < first),
    );
    const lost = nameOf(label) === undefined ? `one ${column}` : `${column} ${nameOf(label)}`;
    const usually = `usually ${percent(latest.expected)} of its rows`;
    const shared = {
      column,
      evidence: {
        usual_share: figure(latest.expected),
        ...(nameOf(label) !== undefined && { label: nameOf(label) as string }),
      },
      query: queryShowing(table, undefined, column),
      measure: segmentShareOf(column, label, lost),
      attribution: isAbsentAbove(context, label, days) ? "carried" : "own",
    } as const;
    return successor === undefined
      ? { ...shared, failureClass: "volume_loss", description: `has had no rows for ${lost}, ${usually},` }
      : {
          ...shared,
          failureClass: "distribution_shift",
          description: `has had ${lost}, ${usually}, replaced by ${nameOf(successor) ?? "a new label"}`,
        };
  });
}

/** Finds a large label that has disappeared while the others hold, or that a new label has replaced. */
export function lostSegments(context: CheckContext): Detection[] {
  const { table } = context;
  return table.survey.segments.flatMap((column) => {
    const labels = [...largeLabels(context, column)];
    const lost = labels
      .flatMap((label) => lostSegment(context, column, label))
      .filter(({ days }) => !hasTurnover(context, column, labels, days?.since ?? 0));
    if (!table.columnsWith("measure").includes(column)) return lost;
    // An integer may be a count, whose low values vanish when volume rises, or a price that was changed on purpose.
    const mayBeCount = table.schedule.steady || lost.length > 1;
    return mayBeCount ? [] : lost.filter(({ finding }) => finding.failureClass === "volume_loss");
  });
}
