import { mean, range, sum } from "es-toolkit";
import { weekdayOf } from "../base/dates.ts";

export interface Point {
  day: number;
  value: number;
}

/** What a daily figure usually is. Built from medians, so that a fault in its own history hardly moves it. */
export interface Norm {
  /** One, or one for each weekday from Monday. */
  centers: number[];
  /** A robust standard deviation around them. */
  spread: number;
  /** How far the figure has gone below and above more than once, as at each month's end. */
  below: number;
  above: number;
}

/** Spreads that one period must be out by, and that a run of periods must add up to. */
export const BAR = 6;
const RUN_BAR = 7;
const IN_RUN = 2.5;

/** A typed array sorts several times faster, and a diagnosis takes thousands of medians. */
function median(values: number[]): number {
  const sorted = new Float64Array(values).sort();
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

/** A level shift makes two large steps, which are dropped. This sees the noise in figures that are mostly equal. */
function stepSpread(residuals: number[]): number {
  const steps = residuals.slice(1).map((value, n) => (value - (residuals[n] ?? 0)) ** 2);
  const kept = steps.sort((a, b) => a - b).slice(0, -Math.min(4, Math.ceil(steps.length / 4)));
  return kept.length > 0 ? Math.sqrt(mean(kept) / 2) : 0;
}

/** The second highest of the excursions that are over. One alone may be an old incident. */
function precedent(residuals: number[], spread: number): number {
  const peaks: number[] = [];
  let peak = 0;
  for (const value of residuals) {
    if (value > IN_RUN * spread) peak = Math.max(peak, value);
    else if (peak > 0) {
      peaks.push(peak);
      peak = 0;
    }
  }
  return peaks.sort((a, b) => b - a)[1] ?? 0;
}

export function learnNorm(points: Point[]): Norm | undefined {
  if (points.length === 0) return undefined;
  const overall = median(points.map(({ value }) => value));
  const byWeekday = range(7).map((): number[] => []);
  for (const { day, value } of points) byWeekday[weekdayOf(day)]?.push(value);
  const seasonal = byWeekday.filter((values) => values.length >= 3).length >= 2;
  const centers = seasonal ? byWeekday.map((values) => (values.length >= 3 ? median(values) : overall)) : [overall];
  const residuals = points.map(({ day, value }) => value - (centers[weekdayOf(day)] ?? overall));
  // Each median sits on a point of its own, and few points understate a spread.
  const caution = 1 + (2 * centers.length + 3) / points.length;
  const spread = caution * Math.max(1.4826 * median(residuals.map(Math.abs)), stepSpread(residuals));
  return {
    centers: new Set(centers).size === 1 ? centers.slice(0, 1) : centers,
    spread,
    below: precedent(
      residuals.map((value) => -value),
      spread,
    ),
    above: precedent(residuals, spread),
  };
}

export function centerOn({ centers }: Norm, day: number): number {
  return centers[weekdayOf(day)] ?? centers[0] ?? 0;
}

/** How many spreads a gap from the centre is. `noise` is a spread that this period has for reasons of its own. */
export function surprise(norm: Norm, gap: number, noise = 0): number {
  if (Math.abs(gap) <= 1.25 * (gap < 0 ? norm.below : norm.above)) return 0;
  return Math.abs(gap) / Math.max(norm.spread, noise, 0.005);
}

/** A period that is out by enough to matter. Whether it is out by enough to be sure is for `runsOf` to say. */
export interface Deviation {
  day: number;
  surprise: number;
  observed: number;
  expected: number;
}

export interface Run {
  deviations: Deviation[];
  since: number;
  latest: Deviation;
  /** 1 at the bar. */
  strength: number;
}

/** Runs of consecutive periods that chance does not explain, oldest first. */
export function runsOf(days: number[], deviate: (day: number) => Deviation | undefined): Run[] {
  const groups: Deviation[][] = [[]];
  for (const day of days) {
    const deviation = deviate(day);
    if (deviation && deviation.surprise >= IN_RUN) groups.at(-1)?.push(deviation);
    else groups.push([]);
  }
  return groups.flatMap((deviations) => {
    const [first, latest] = [deviations[0], deviations.at(-1)];
    if (!first || !latest) return [];
    const surprises = deviations.map((one) => one.surprise);
    // Days are not independent for long: a small, lasting offset must not add up to certainty.
    const together = sum(surprises.slice(-4)) / Math.sqrt(Math.min(4, surprises.length));
    const strength = Math.max(Math.max(...surprises) / BAR, together / RUN_BAR);
    return strength >= 1 ? [{ deviations, since: first.day, latest, strength }] : [];
  });
}

/** The surprise, in standard deviations, of a share of `count` rows when `usual` is its probability. */
export function shareSurprise(share: number, usual: number, count: number): number {
  const term = (p: number, q: number): number => (p > 0 ? p * Math.log(p / q) : 0);
  return Math.sqrt(Math.max(0, 2 * count * (term(share, usual) + term(1 - share, 1 - usual))));
}
