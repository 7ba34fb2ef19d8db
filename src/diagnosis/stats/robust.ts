import { mean, range, sum } from "es-toolkit";
import { weekdayOf } from "../../base/dates.ts";
import { median, scaledMad } from "../../base/statistics.ts";
import { SIGNIFICANCE } from "../thresholds.ts";

/** A figure by day. NaN on a day that has none. */
export type DailySeries = (day: number) => number;

/** What a daily figure usually is. Built from medians, so that a fault in its own history hardly moves it. */
export interface RobustStats {
  /** The median on that day's weekday, where each weekday has enough days to give one. */
  center(day: number): number;
  /** A robust standard deviation around the centre. */
  spread: number;
}

export function valuesOf(series: DailySeries, days: number[]): number[] {
  return days.map(series).filter(Number.isFinite);
}

/** A trimmed standard deviation of successive differences. A trend or a level shift hardly affects it. */
export function stepSpread(values: number[]): number {
  const steps = values.slice(1).map((value, n) => (value - (values[n] ?? 0)) ** 2);
  const kept = steps.sort((a, b) => a - b).slice(0, -Math.min(4, Math.ceil(steps.length / 4)));
  return kept.length > 0 ? Math.sqrt(mean(kept) / 2) : 0;
}

export function robustStats(series: DailySeries, days: number[]): RobustStats {
  const points = days
    .map((day) => ({ weekday: weekdayOf(day), value: series(day) }))
    .filter(({ value }) => Number.isFinite(value));
  const overall = median(points.map(({ value }) => value));
  const byWeekday = range(7).map((): number[] => []);
  for (const { weekday, value } of points) byWeekday[weekday]?.push(value);
  const seasonal = byWeekday.filter((values) => values.length >= SIGNIFICANCE.weekdayDays).length >= 2;
  const centers = byWeekday.map((values) =>
    seasonal && values.length >= SIGNIFICANCE.weekdayDays ? median(values) : overall,
  );
  const residuals = points.map(({ weekday, value }) => value - (centers[weekday] ?? overall));
  const caution = 1 + SIGNIFICANCE.smallSample[seasonal ? "byWeekday" : "plain"] / points.length;
  return {
    center: (day) => centers[weekdayOf(day)] ?? overall,
    spread: caution * Math.max(scaledMad(residuals), stepSpread(residuals)),
  };
}

/** `noise` is a spread that this period has for reasons of its own, such as having few rows. */
export function zScore(residual: number, { spread }: Pick<RobustStats, "spread">, noise = 0): number {
  return Math.abs(residual) / Math.max(spread, noise, SIGNIFICANCE.leastSpread);
}

/** The likelihood-ratio z-score of a share of `count` rows, when it was `expected` over some earlier periods. */
export function binomialZ(share: number, expected: number, count: number, periods: number): number {
  const usual = Math.max(expected, 1 / (count * periods + SIGNIFICANCE.priorRows));
  const term = (p: number, q: number): number => (p > 0 ? p * Math.log(p / q) : 0);
  return Math.sqrt(Math.max(0, 2 * count * (term(share, usual) + term(1 - share, 1 - usual))));
}

/** Pearson's correlation coefficient. It is NaN if either list is constant. */
export function correlation(xs: number[], ys: number[]): number {
  const [mx, my] = [mean(xs), mean(ys)];
  const product = sum(xs.map((x, n) => (x - mx) * ((ys[n] ?? my) - my)));
  return product / Math.sqrt(sum(xs.map((x) => (x - mx) ** 2)) * sum(ys.map((y) => (y - my) ** 2)));
}

/** The index at which a step splits the values best, by least squares, with at least `minBefore` values before it. */
export function changePoint(values: number[], minBefore: number): number | undefined {
  const total = sum(values);
  let [before, best, bestScore]: [number, number | undefined, number] = [0, undefined, 0];
  for (const [index, value] of values.entries()) {
    const after = values.length - index;
    const score = index < minBefore ? 0 : index * after * (before / index - (total - before) / after) ** 2;
    if (score > bestScore) [best, bestScore] = [index, score];
    before += value;
  }
  return best;
}

/** A scale that is logarithmic for a quantity well away from zero, such as a price, and linear around it, as for a profit. */
export function logLikeScale(values: number[]): (value: number) => number {
  const unit = Math.max(2 * stepSpread(values), median(values.map(Math.abs)) / 100) || 1;
  return (value) => Math.asinh(value / unit);
}
