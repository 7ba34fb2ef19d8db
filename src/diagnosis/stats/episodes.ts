import { sum } from "es-toolkit";
import { HISTORY, RECOMPUTATION, SIGNIFICANCE } from "../thresholds.ts";
import { changePoint, type DailySeries } from "./robust.ts";

/** A period whose deviation is large enough to matter. `findEpisode` decides whether it is also significant. */
export interface Deviation {
  z: number;
  /** The size of the deviation. Any scale will do, since sizes are compared only within one test. */
  size: number;
  observed: number;
  expected: number;
}

/** Periods that deviate significantly, the last of them recent. */
export interface Episode<Found extends Deviation = Deviation> {
  days: number[];
  deviations: Found[];
  latest: Found;
  /** Its first periods, in which its cause shows. */
  onset: number[];
  /** The evidence divided by the threshold, so 1 or more. */
  strength: number;
}

export interface EpisodeTest<Found extends Deviation = Deviation> {
  /** The statistic to test. Days on which it is NaN are skipped. */
  series: DailySeries;
  /** A cheap condition that every bad period meets. */
  isSuspect?(day: number): boolean;
  /**
   * Learns what is normal from the `reference` days, and returns a function that scores any day. Undefined skips the
   * test.
   */
  learn(reference: number[]): ((day: number) => Found | undefined) | undefined;
  /** Reports an episode although the figure has done the same before. */
  ignoresPrecedent?: boolean;
  /** The figure may wander by itself, so only an episode that begins in the recent periods counts. */
  mayWander?: boolean;
}

/** Which periods are judged, and which they are judged against. */
export interface Timeline {
  /** Oldest first. */
  periods: number[];
  /** An episode counts only if it reaches this day. */
  recentFrom: number;
  /** The most periods that a reference holds. */
  referenceLength: number;
  /** While a guard fails, the day on which its fault began. The periods before it stay the reference. */
  faultSince?: number;
  /** Someone has accepted whatever began by this day. */
  acceptedThrough?: number;
}

interface Streak<Found> {
  days: number[];
  deviations: Found[];
}

function streaksOf<Found extends Deviation>(
  days: number[],
  judge: (day: number) => Found | undefined,
): Streak<Found>[] {
  const runs: Streak<Found>[] = [];
  let open: Streak<Found> | undefined;
  for (const day of days) {
    const deviation = judge(day);
    if (!deviation || !(deviation.z >= SIGNIFICANCE.inRunZ)) {
      open = undefined;
      continue;
    }
    open ??= { days: [], deviations: [] };
    if (open.days.length === 0) runs.push(open);
    open.days.push(day);
    open.deviations.push(deviation);
  }
  return runs;
}

function strengthOf({ deviations }: Streak<Deviation>): number {
  const scores = deviations.map(({ z }) => z);
  const latest = scores.slice(-SIGNIFICANCE.runPeriods);
  return Math.max(Math.max(...scores) / SIGNIFICANCE.z, sum(latest) / Math.sqrt(latest.length) / SIGNIFICANCE.runZ);
}

/** The z-score to give each period of a yes-or-no test, so that it takes this many in a row to be significant. */
export function zForRunOf(periods: number): number {
  return SIGNIFICANCE.runZ / Math.sqrt(periods - 0.5);
}

const sizeOf = ({ deviations }: Streak<Deviation>): number => Math.max(...deviations.map(({ size }) => size));

/**
 * Judges the periods from `start` on against those before. With `lasting`, the episode must begin at `start`: it is
 * either a level shift (`step`), or the `fault` on which a guard is already failing.
 */
function episodeFrom<Found extends Deviation>(
  days: number[],
  start: number,
  lasting: "step" | "fault" | undefined,
  timeline: Timeline,
  test: EpisodeTest<Found>,
): Episode<Found> | undefined {
  const reference = days.slice(Math.max(0, start - timeline.referenceLength), start);
  const [onset, later] = [days[start] ?? Number.POSITIVE_INFINITY, days.slice(start)];
  const judge = reference.length >= HISTORY.minPeriods ? test.learn(reference) : undefined;
  if (!judge) return undefined;
  const runs = streaksOf([...reference, ...later], judge);
  const isLater = (run: Streak<Found>): boolean => (run.days.at(-1) ?? 0) >= onset;
  const current = runs.filter((run) => isLater(run) && strengthOf(run) >= 1);
  const found = { days: current.flatMap((run) => run.days), deviations: current.flatMap((run) => run.deviations) };
  const latest = found.deviations.at(-1);
  if (!latest || (found.days.at(-1) ?? 0) < timeline.recentFrom) return undefined;
  if (!lasting && test.mayWander && (found.days[0] ?? 0) < onset) return undefined;
  if (lasting && (found.days[0] ?? 0) > (later[1] ?? onset)) return undefined;
  if (lasting === "step" && found.days.length < HISTORY.stepHolds * later.length) return undefined;

  const precedents = runs.filter((run) => !isLater(run) && sizeOf(run) >= HISTORY.precedent * sizeOf(found));
  // One precedent may be an old incident. But if history begins with it, the statistic has only returned to its old
  // level.
  const wentBack = precedents[0]?.days[0] === reference[0] && (precedents[0]?.days.length ?? 0) >= HISTORY.wentBack;
  if (!test.ignoresPrecedent && (precedents.length >= HISTORY.habitPrecedents || wentBack)) return undefined;
  return {
    ...found,
    latest,
    onset: found.days.slice(0, HISTORY.onsetPeriods),
    strength: Math.max(...current.map(strengthOf)),
  };
}

function search<Found extends Deviation>(
  days: number[],
  timeline: Timeline,
  test: EpisodeTest<Found>,
): Episode<Found> | undefined {
  const { recentFrom, faultSince } = timeline;
  const recent = days.findIndex((day) => day >= recentFrom);
  if (recent < 0 || (test.isSuspect && !days.slice(recent).some(test.isSuspect))) return undefined;
  const frozen = faultSince === undefined ? recent : days.findIndex((day) => day >= faultSince);
  const step = test.mayWander
    ? recent
    : (changePoint(days.map(test.series), HISTORY.minPeriodsBeforeOldStep) ?? recent);
  return (
    (frozen < recent ? episodeFrom(days, frozen, "fault", timeline, test) : undefined) ??
    (step < recent ? episodeFrom(days, step, "step", timeline, test) : undefined) ??
    episodeFrom(days, Math.max(recent, HISTORY.minPeriods), undefined, timeline, test)
  );
}

/**
 * Looks for bad periods that reach into the recent ones. The reference is the periods before the fault began, however
 * long ago that was, so a fault does not become normal by lasting.
 */
export function findEpisode<Found extends Deviation>(
  timeline: Timeline,
  test: EpisodeTest<Found>,
): Episode<Found> | undefined {
  const { acceptedThrough = Number.NEGATIVE_INFINITY } = timeline;
  let days = timeline.periods.filter((day) => Number.isFinite(test.series(day)));
  for (;;) {
    const episode = search(days, timeline, test);
    const since = episode?.days[0];
    if (since === undefined || since > acceptedThrough) return episode;
    if (since === days[0]) return undefined;
    // What was accepted is the new normal, so the periods before it no longer count.
    days = days.filter((day) => day >= since);
  }
}

/** Whether a difference is too large, or too even from day to day, to be rows that are still arriving. */
export function isLargeOrLevel({ days, deviations }: Episode, newest: number | undefined): boolean {
  const sizes = deviations.map(({ size }) => size);
  const largest = Math.max(...sizes);
  if (largest >= (days[0] === newest ? RECOMPUTATION.newestAlone : RECOMPUTATION.matters)) return true;
  return sizes.filter((size) => size >= RECOMPUTATION.level * largest).length >= RECOMPUTATION.smallLasts;
}
