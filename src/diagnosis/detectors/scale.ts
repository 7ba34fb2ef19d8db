import { median } from "../../base/statistics.ts";
import { figure, percent } from "../../base/text.ts";
import { plainName } from "../../warehouse/columns.ts";
import { summaryMeasureOf } from "../measures.ts";
import { type Deviation, findEpisode } from "../stats/episodes.ts";
import { robustStats, stepSpread, valuesOf, zScore } from "../stats/robust.ts";
import { SCALE, SEGMENTS, SHARES } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";
import { attributionOf } from "./input-moves.ts";

const showMean = ({ table }: CheckContext, column: string): string =>
  queryShowing(table, (quote) => [`AVG(${quote(column)}) AS mean`]);

/** How the logarithms of a day's values differ from the usual ones. */
interface LogMove {
  shift: number;
  /** What the level moves by on ordinary days. */
  noise: number;
  deviation: number;
  usualDeviation: number;
  /**
   * The column holds totals for entities. A real drop in volume scales all of them alike, as a change of unit would.
   */
  holdsTotals: boolean;
}

/** Whether all the values have moved by a unit's factor, or by more than any real change could move them. */
function isWholeRescale({ shift, noise, holdsTotals }: LogMove, reshaped: boolean): boolean {
  const { match, unitFactors, unitPrecision } = SCALE;
  const size = Math.abs(shift);
  const isUnit =
    noise <= unitPrecision &&
    unitFactors.some((factor) => Math.abs(size - Math.log(factor)) <= Math.max(match.noise * noise, match.least));
  const isTenfold = Math.abs(size - Math.LN10) <= unitPrecision + Math.min(match.noise * noise, match.most);
  const isBeyondReason = size >= Math.log(SCALE.beyondReason) && (!holdsTotals || shift > 0 || isTenfold);
  return size >= Math.log(SCALE.beyondReasonForTotals) || (!reshaped && (isUnit || isBeyondReason));
}

/**
 * The share of the rows that have been rescaled, if only some have. When a share f of them is multiplied by e^L, the mean
 * logarithm moves by fL and its variance grows by f(1 - f)L².
 */
function rescaledPart({ shift, deviation, usualDeviation, holdsTotals }: LogMove): number | undefined {
  const partShift = shift + (deviation ** 2 - usualDeviation ** 2) / shift;
  const part = shift / partShift;
  const isFar = Math.abs(partShift) >= Math.log(SCALE.beyondReasonForTotals) && (!holdsTotals || shift > 0);
  return isFar && part >= SEGMENTS.large && part < SHARES.all ? part : undefined;
}

/** Finds columns that have been rescaled, in all their rows or in a large part of them. */
export function rescaledColumns(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const leastShift = SEGMENTS.large * Math.log(SCALE.beyondReasonForTotals);
  return table.columnsWith("measure").flatMap((column) => {
    const level = (day: number): number => table.stat(column, "logMean", day);
    const shape = (day: number): number => table.stat(column, "logDeviation", day);
    const count = (day: number): number => table.stat(column, "count", day) - table.stat(column, "zeros", day);
    const levels = valuesOf(level, timeline.periods);
    if (Math.max(...levels) - Math.min(...levels) < leastShift) return [];
    const episode = findEpisode(timeline, {
      series: level,
      learn(reference) {
        const [usual, usualShape] = [robustStats(level, reference), robustStats(shape, reference)];
        const holdsTotals = table.schedule.steady || median(valuesOf(count, reference)) < SEGMENTS.leastRows;
        return (day) => {
          const [shift, deviation, usualDeviation] = [
            level(day) - usual.center(day),
            shape(day),
            usualShape.center(day),
          ];
          const sampling = usualDeviation / Math.sqrt(count(day));
          const noise = Math.max(usual.spread, holdsTotals ? 0 : sampling);
          const move = { shift, noise, deviation, usualDeviation, holdsTotals };
          const reshaped =
            Math.abs(deviation - usualDeviation) >
            Math.max(SCALE.sameShape * usualDeviation, SCALE.shapeZ * usualShape.spread, SCALE.match.least);
          const part = (reshaped ? rescaledPart(move) : undefined) ?? (isWholeRescale(move, reshaped) ? 1 : undefined);
          if (part === undefined) return undefined;
          // A drifting mean can hide that some of the rows were rescaled, but the spread still shows it.
          const showsInSpread = part < 1 && part * count(day) >= SCALE.partRows;
          const z = Math.max(
            zScore(shift, usual, noise),
            showsInSpread ? zScore(deviation - usualDeviation, usualShape, sampling) : 0,
          );
          const expected = Math.exp(usual.center(day));
          return { z, size: Math.abs(shift), observed: expected * Math.exp(shift / part), expected, part };
        };
      },
    });
    return fromEpisode(context, episode, ({ onset, deviations }) => {
      const factor = Number(median(deviations.map(({ observed, expected }) => observed / expected)).toPrecision(3));
      const part = median(deviations.map((one) => one.part));
      const extent =
        part < 1
          ? `about ${factor} times its usual values in ${percent(part)} of its rows`
          : `${factor} times its usual values`;
      return {
        failureClass: "distribution_shift",
        column,
        description: `has ${column} at ${extent}, as after a change of unit,`,
        evidence: { factor },
        attribution: attributionOf(
          context,
          column,
          onset,
          part * Math.log(factor),
          (input, source) => (day) => input.stat(source, "logMean", day),
        ),
        query: showMean(context, column),
        measure: summaryMeasureOf(column, "mean"),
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

/**
 * The days after an overnight jump that a temperature conversion would undo, until it jumps back. Weather is slower.
 */
function convertedDays({ table, timeline }: CheckContext, column: string): Map<number, Converted> {
  const mean = (day: number): number => table.stat(column, "mean", day);
  const days = timeline.periods.filter((day) => Number.isFinite(mean(day)));
  const spread = stepSpread(days.map(mean));
  const converted = new Map<number, Converted>();
  let jump: Converted | undefined;
  for (const [n, day] of days.entries()) {
    const [yesterday = day, before = yesterday] = [days[n - 1], days[n - 2]];
    // The day of the change may hold both scales, and then its own spread is wide.
    const wasMixed =
      table.stat(column, "deviation", yesterday) > SCALE.shapeZ * table.stat(column, "deviation", before);
    const [observed, expected] = [mean(day), mean(wasMixed ? before : yesterday)];
    const size = Math.abs(observed - expected);
    const conversion = CONVERSIONS.find(
      ([, back]) => Math.abs(back(observed) - expected) * SCALE.conversionFit <= size,
    )?.[0];
    const z = zScore(size, { spread });
    if (conversion && z >= SCALE.jumpZ) jump = jump ? undefined : { z, size, observed, expected, conversion };
    if (jump) converted.set(day, jump);
  }
  return converted;
}

/**
 * Finds a change of temperature scale. Any column can jump that way by chance, so only names like `temp` are tested.
 */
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
      measure: summaryMeasureOf(column, "mean"),
    }));
  });
}
