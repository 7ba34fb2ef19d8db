import { figure } from "../../base/text.ts";
import { plainName } from "../../warehouse/columns.ts";
import { type Deviation, findEpisode } from "../stats/episodes.ts";
import { median, robustStats, stepSpread, valuesOf, zScore } from "../stats/robust.ts";
import { CHANCE, SCALE, SEGMENTS } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";
import { standingOf } from "./input-moves.ts";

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
            SCALE.unitFactors.some(
              (factor) => Math.abs(size - Math.log(factor)) <= Math.max(SCALE.match.noise * noise, SCALE.match.least),
            );
          const reshaped =
            Math.abs(shape(day) - usualShape.center(day)) >
            Math.max(SCALE.sameShape * usualShape.center(day), SCALE.shapeZ * usualShape.spread, SCALE.match.least);
          const isTenfold =
            Math.abs(size - Math.LN10) <= SCALE.unitPrecision + Math.min(SCALE.match.noise * noise, SCALE.match.most);
          const isBeyondReason = size >= Math.log(SCALE.beyondReason) && (!holdsTotals || shift > 0 || isTenfold);
          const fits = size >= Math.log(SCALE.beyondReasonForTotals) || (!reshaped && (isUnit || isBeyondReason));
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
    return fromEpisode(context, episode, ({ onset, deviations }) => {
      const factor = Number(median(deviations.map(({ observed, expected }) => observed / expected)).toPrecision(3));
      return {
        failureClass: "distribution_shift",
        column,
        description: `has ${column} at ${factor} times its usual values, as after a change of unit,`,
        evidence: { factor },
        standing: standingOf(
          context,
          column,
          onset,
          Math.log(factor),
          (input, source) => (day) => input.figure(source, "logMean", day),
        ),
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

type Converted = Deviation & { conversion: string };

/** The days from an overnight jump that a change of scale undoes, until the jump back. Weather takes days to move as far. */
function convertedDays({ table, timeline }: CheckContext, column: string): Map<number, Converted> {
  const mean = (day: number): number => table.figure(column, "mean", day);
  const days = timeline.periods.filter((day) => Number.isFinite(mean(day)));
  const spread = stepSpread(days.map(mean));
  const converted = new Map<number, Converted>();
  let jump: Converted | undefined;
  for (const [n, day] of days.entries()) {
    const [yesterday = day, before = yesterday] = [days[n - 1], days[n - 2]];
    // The day of the change may hold both scales, and then its own spread is wide.
    const wasMixed =
      table.figure(column, "deviation", yesterday) > SCALE.shapeZ * table.figure(column, "deviation", before);
    const [observed, expected] = [mean(day), mean(wasMixed ? before : yesterday)];
    const size = Math.abs(observed - expected);
    const conversion = CONVERSIONS.find(
      ([, back]) => Math.abs(back(observed) - expected) * SCALE.conversionFit <= size,
    )?.[0];
    const z = zScore(size, { spread });
    if (conversion && z >= CHANCE.runZ / 2) jump = jump ? undefined : { z, size, observed, expected, conversion };
    if (jump) converted.set(day, jump);
  }
  return converted;
}

/** A change of temperature scale. Any figure can make such a jump by chance, so the name breaks the tie. */
export function temperatureScales(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const temperatures = table
    .columnsWith("measure")
    .filter((column) => /(^|_)a?temp(erature)?s?(_|$)|dew/.test(plainName(column)));
  return temperatures.flatMap((column) => {
    const converted = convertedDays(context, column);
    const episode = findEpisode(timeline, {
      series: (day) => Number(converted.has(day)),
      learn: () => (day) => converted.get(day),
    });
    return fromEpisode(context, episode, ({ latest }) => ({
      failureClass: "distribution_shift",
      column,
      description: `has had ${column} in ${latest.conversion} (its mean went from ${figure(latest.expected)} to ${figure(latest.observed)} overnight)`,
      evidence: { mean: figure(latest.observed), usual_mean: figure(latest.expected) },
      query: showMean(context, column),
    }));
  });
}
