import { mean, partition, uniqBy } from "es-toolkit";
import { median } from "../../base/statistics.ts";
import { type CheckContext, type Detection, detection, type FindingDraft, whenOf } from "../detectors/detector.ts";
import { staleDraft } from "../detectors/freshness.ts";
import { sqlLineageOf } from "../lineage/impact.ts";
import type { Difference } from "../stats/differences.ts";
import { findEpisode, isLargeOrLevel } from "../stats/episodes.ts";
import { latenessOf } from "../stats/lateness.ts";
import { robustStats, zScore } from "../stats/robust.ts";
import { RECOMPUTATION } from "../thresholds.ts";
import { type ComparedTable, queryComparing } from "./compared-table.ts";
import { type Mismatches, mismatch } from "./mismatch.ts";

/** Finds the days that the SQL yields and the table lacks. Trailing ones are `stale`, and others an `empty_load`. */
function missingDays(context: CheckContext, compared: ComparedTable): Detection[] {
  const { table, baseline } = context;
  const lacking = compared.days.filter((day) => !compared.actual(day) && compared.differences(day).length > 0);
  const last =
    compared.days.findLast((day) => compared.actual(day)) ?? table.days.findLast(({ day }) => day <= table.dueDay)?.day;
  const [trailing, inner] = partition(lacking, (day) => last !== undefined && day > last);
  const isSure = (days: number[]): boolean =>
    days.length > 0 &&
    (table.schedule.steady ||
      days.reduce((rows, day) => rows + (compared.expected(day)?.rows ?? 0), 0) > RECOMPUTATION.lateRows);
  const found = (draft: Omit<FindingDraft, "query">, days: number[]): Detection[] =>
    isSure(days)
      ? [
          {
            ...detection({ ...draft, query: queryComparing(context, compared.recomputation) }, 2 + days.length, days),
            recomputed: true,
          },
        ]
      : [];

  const lagDays = (trailing.at(-1) ?? 0) - (last ?? 0);
  const stale = staleDraft(table, latenessOf(context), last ?? 0, lagDays);
  const gaps = inner.filter((day) => day >= compared.judgedFrom && day > (baseline?.accepted?.through ?? 0));
  const description = table.survey.empty
    ? "has no rows at all"
    : `has no rows ${whenOf(gaps, undefined)}, although its inputs do`;
  return [
    ...(last === baseline?.accepted?.stoppedAt ? [] : found(stale, trailing)),
    ...found({ failureClass: "empty_load", description, evidence: { empty_periods: gaps.length } }, gaps),
  ];
}

/** One difference for each kind and column that is large enough to test on any of these days. */
function measuresOf(compared: ComparedTable, days: number[]): Difference[] {
  const all = days
    .toReversed()
    .flatMap((day) => compared.differences(day))
    .filter(({ size }) => Math.abs(size) >= RECOMPUTATION.least);
  return uniqBy(all, ({ kind, column }) => `${kind} ${column}`);
}

/**
 * Whether inputs that changed after an incremental table's rows were written can explain a difference in every period.
 */
function mayBeLaterUpdates({ catalog, table, lookups }: CheckContext, { column, kind, size }: Difference): boolean {
  if (catalog.sql?.source.materialization !== "incremental") return false;
  if (column === null) return size < 0 && size > -RECOMPUTATION.newestAlone;
  const sources =
    sqlLineageOf(catalog)?.columns.find(({ name }) => name.toLowerCase() === column.toLowerCase())?.sources ?? [];
  const isLookedUp = sources.some((source) => lookups.some(({ urn }) => urn === source.table));
  return isLookedUp || (kind === "nulls" ? size > 0 : !table.columnsWith("measure").includes(column));
}

/** How a table with periods differs from what its SQL gives, beyond its usual difference. */
export function dailyMismatches(context: CheckContext, compared: ComparedTable): Mismatches {
  const { table, timeline, catalog } = context;
  const periods = compared.days.filter((day) => compared.actual(day));
  const newest = compared.earlyDays.at(-1) ?? periods.at(-1) ?? 0;
  const found: Mismatches = { detections: missingDays(context, compared), unverified: [] };
  const isThin = (day: number): boolean =>
    !table.schedule.steady &&
    Math.abs((compared.actual(day)?.rows ?? 0) - (compared.expected(day)?.rows ?? 0)) <= RECOMPUTATION.lateRows;

  // Every run writes all the periods of such a table, so its older ones are as fresh as its newest.
  const { aspect, materialization } = catalog.sql?.source ?? {};
  const isRebuilt = aspect === "viewProperties" && materialization !== "incremental";
  const judged = periods.filter((day) => isRebuilt || day >= compared.judgedFrom);

  for (const measure of measuresOf(compared, judged)) {
    const size = (day: number): number => (measure.kind === "rows" && isThin(day) ? 0 : compared.sizeOf(measure, day));
    const episode = findEpisode(
      { ...timeline, periods, recentFrom: compared.judgedFrom },
      {
        series: size,
        learn(reference) {
          const [usual, { spread }] = [median(reference.map(size)), robustStats(size, reference)];
          // Older periods that differ while the newest agrees were built from other SQL or other inputs.
          if (Math.abs(usual) >= RECOMPUTATION.least && Math.abs(size(newest)) < Math.abs(usual) * RECOMPUTATION.ended)
            return undefined;
          return (day) => {
            const beyond = Math.abs(size(day) - usual);
            const matters = beyond >= RECOMPUTATION.least && Math.abs(size(day)) > Math.abs(usual);
            return matters
              ? { z: zScore(beyond, { spread }), size: beyond, observed: size(day), expected: usual }
              : undefined;
          };
        },
      },
    );
    if (episode && isLargeOrLevel(episode, periods.at(-1))) {
      found.detections.push(
        mismatch(context, compared, { ...measure, size: episode.latest.observed }, episode.days, episode.strength),
      );
      continue;
    }
    // There is no episode, so test for a difference in every period. A view has no late rows, so its threshold is
    // lower.
    const least = materialization === "view" ? RECOMPUTATION.least : RECOMPUTATION.matters;
    const older = periods.length > 1 ? periods.slice(0, -1) : periods;
    const sizes = older.map((day) => Math.abs(size(day)));
    const lately = Math.min(mean(sizes), mean(sizes.slice(-table.recentDays)));
    const throughout = isRebuilt ? Math.max(lately, median(sizes)) : lately;
    const stillDiffers =
      materialization !== "incremental" || Math.abs(size(newest)) >= throughout * RECOMPUTATION.ended;
    if (throughout < least || !stillDiffers) continue;
    if (!mayBeLaterUpdates(context, measure))
      found.detections.push(mismatch(context, compared, measure, [], throughout / least));
    else if (measure.column !== null) found.unverified.push(measure.column);
  }
  return found;
}
