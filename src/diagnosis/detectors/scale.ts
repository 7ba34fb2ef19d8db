import { figure } from "../../base/text.ts";
import { plainName } from "../../warehouse/columns.ts";
import { findEpisode } from "../stats/episodes.ts";
import { median, robustStats, stepSpread, valuesOf, zScore } from "../stats/robust.ts";
import { SCALE, SEGMENTS } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";

const showMean = ({ table }: CheckContext, column: string): string =>
  queryShowing(table, (quote) => [`AVG(${quote(column)}) AS mean`]);

/** A column that has been multiplied by a unit's factor, or by more than the world could manage, and kept its shape. */
export function rescaledColumns(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const leastShift = Math.log(Math.min(...SCALE.unitFactors)) - 2 * SCALE.unitPrecision;
  return table.columnsWith("measure").flatMap((column) => {
    const level = (day: number): number => table.figure(column, "logMean", day);
    const shape = (day: number): number => table.figure(column, "logDeviation", day);
    const count = (day: number): number => table.figure(column, "count", day) - table.figure(column, "zeros", day);
    const levels = valuesOf(level, timeline.periods);
    if (Math.max(...levels) - Math.min(...levels) < leastShift) return [];
    const episode = findEpisode(timeline, {
      series: level,
      learn(reference) {
        const [usual, usualShape] = [robustStats(level, reference), robustStats(shape, reference)];
        // A table with one row for each entity holds totals, and a storm scales all of those alike.
        const holdsTotals = table.schedule.steady || median(valuesOf(count, reference)) < SEGMENTS.leastRows;
        return (day) => {
          const shift = level(day) - usual.center(day);
          const size = Math.abs(shift);
          const noise = Math.max(usual.spread, holdsTotals ? 0 : usualShape.center(day) / Math.sqrt(count(day)));
          const isUnit =
            noise <= SCALE.unitPrecision &&
            SCALE.unitFactors.some((factor) => Math.abs(size - Math.log(factor)) <= Math.max(2.5 * noise, 0.01));
          const reshaped =
            Math.abs(shape(day) - usualShape.center(day)) >
            Math.max(SCALE.sameShape * usualShape.center(day), 3 * usualShape.spread, 0.01);
          const fits =
            size >= Math.log(SCALE.beyondReasonForTotals) ||
            (!reshaped && (isUnit || (!holdsTotals && size >= Math.log(SCALE.beyondReason))));
          return fits
            ? {
                z: zScore(shift, usual, noise),
                size,
                observed: Math.exp(level(day)),
                expected: Math.exp(usual.center(day)),
              }
            : undefined;
        };
      },
    });
    return fromEpisode(context, episode, ({ deviations }) => {
      const factor = Number(median(deviations.map(({ observed, expected }) => observed / expected)).toPrecision(3));
      return {
        failureClass: "distribution_shift",
        column,
        description: `has ${column} at ${factor} times its usual values, as after a change of unit,`,
        evidence: { factor },
        query: showMean(context, column),
      };
    });
  });
}

const CONVERSIONS: [name: string, back: (value: number) => number][] = [
  ["Celsius where it had Fahrenheit", (value) => value * 1.8 + 32],
  ["Fahrenheit where it had Celsius", (value) => (value - 32) / 1.8],
  ["Kelvin where it had Celsius", (value) => value - 273.15],
  ["Celsius where it had Kelvin", (value) => value + 273.15],
];

/** A jump that a change of temperature scale undoes. Any figure can make such a jump by chance, so the name breaks the tie. */
export function temperatureScales(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const temperatures = table
    .columnsWith("measure")
    .filter((column) => /(^|_)a?temp(erature)?s?(_|$)|dew/.test(plainName(column)));
  return temperatures.flatMap((column) => {
    const mean = (day: number): number => table.figure(column, "mean", day);
    const episode = findEpisode(timeline, {
      series: mean,
      learn(reference) {
        // Seasons move the level, so the latest days are the ones to compare with.
        const expected = median(valuesOf(mean, reference.slice(-table.recentDays)));
        const spread = stepSpread(valuesOf(mean, reference));
        return (day) => {
          const size = Math.abs(mean(day) - expected);
          const conversion = CONVERSIONS.find(([, back]) => Math.abs(back(mean(day)) - expected) <= size / 2)?.[0];
          const isLater = day > (reference.at(-1) ?? 0);
          return conversion && isLater
            ? { z: zScore(size, { spread }), size, observed: mean(day), expected, conversion }
            : undefined;
        };
      },
    });
    return fromEpisode(context, episode, ({ latest }) => ({
      failureClass: "distribution_shift",
      column,
      description: `has ${column} at ${figure(latest.observed)}, against ${figure(latest.expected)} before, which fits ${latest.conversion},`,
      evidence: { mean: figure(latest.observed), usual_mean: figure(latest.expected) },
      query: showMean(context, column),
    }));
  });
}
