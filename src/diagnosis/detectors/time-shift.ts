import { meanBy, minBy, range, sum } from "es-toolkit";
import { DAY_MS, offsetAt, weekdayOf } from "../../base/dates.ts";
import { median } from "../../base/statistics.ts";
import { plural } from "../../base/text.ts";
import { MEAN_HOUR } from "../measures.ts";
import { findEpisode } from "../stats/episodes.ts";
import { HISTORY, HOURS } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";

const HOURS_OF_DAY = range(24);
const SHIFTS = range(-11, 13).filter((shift) => shift !== 0);
/** Nearly every zone with summer time changes its clocks on the same dates as one of these. */
const SUMMER_TIME_ZONES = [
  "America/New_York",
  "Europe/Berlin",
  "Australia/Sydney",
  "Pacific/Auckland",
  "America/Santiago",
];

function clocksChangedNear(day: number): boolean {
  return SUMMER_TIME_ZONES.some((zone) => offsetAt((day - 4) * DAY_MS, zone) !== offsetAt((day + 2) * DAY_MS, zone));
}

/**
 * The multinomial deviance of a day's hourly counts, shifted by some hours, from the usual shares. Chance gives about
 * 23.
 */
function devianceOf(counts: number[], usual: number[], shift: number): number {
  const rows = sum(counts);
  const terms = usual.map((share, hour) => {
    const count = counts[(hour + shift + 24) % 24] ?? 0;
    return count > 0 ? count * Math.log(count / (rows * share)) : 0;
  });
  return 2 * sum(terms);
}

/** Finds days whose rows have moved by whole hours, as they do when a feed changes its time zone. */
export function shiftedHours(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const column = table.survey.time?.column;
  const countsOn = (day: number): number[] => table.on(day)?.hours ?? [];
  const isJudged = (day: number): boolean => sum(countsOn(day)) >= HOURS.leastRows;
  const sharesOf = (days: number[]): number[] => {
    const shares = HOURS_OF_DAY.map(
      (hour) => meanBy(days, (day) => (countsOn(day)[hour] ?? 0) / table.rows(day)) + HOURS.leastShare,
    );
    return shares.map((share) => share / sum(shares));
  };
  const oldest = sharesOf(timeline.periods.filter(isJudged).slice(0, HISTORY.minPeriods));
  const episode = findEpisode(timeline, {
    series: (day) => (isJudged(day) ? devianceOf(countsOn(day), oldest, 0) / table.rows(day) : Number.NaN),
    learn(reference) {
      // Activity starts later at weekends, so a day is unusual only if it is unlike both weekdays and weekends.
      const kinds = [reference.filter((day) => weekdayOf(day) < 5), reference.filter((day) => weekdayOf(day) >= 5)];
      const typical = kinds.filter((days) => days.length > 0).map(sharesOf);
      const devianceOn = (day: number, shift: number): number =>
        Math.min(...typical.map((shares) => devianceOf(countsOn(day), shares, shift)));
      // Rows come in bunches, so real days are further from the usual shares than chance would put them.
      const usual = Math.max(HOURS_OF_DAY.length - 1, median(reference.map((day) => devianceOn(day, 0))));
      return (day) => {
        const unshifted = devianceOn(day, 0);
        if (unshifted < HOURS.unusual * usual) return undefined;
        const shift = minBy(SHIFTS, (hours) => devianceOn(day, hours)) ?? 0;
        const gain = unshifted - devianceOn(day, shift);
        if (gain < HOURS.explained * (unshifted - usual)) return undefined;
        const z = Math.sqrt((gain * (HOURS_OF_DAY.length - 1)) / usual);
        return { z, size: Math.abs(shift), observed: shift, expected: 0 };
      };
    },
  });
  if (!episode || (episode.latest.size === 1 && clocksChangedNear(episode.days[0] ?? 0))) return [];
  return fromEpisode(context, episode, ({ latest }) => ({
    failureClass: "distribution_shift",
    column,
    description: `has had ${column} ${plural(latest.size, "hour")} ${latest.observed < 0 ? "earlier" : "later"} in the day than before, as after a change of time zone,`,
    evidence: { shift_hours: latest.observed },
    measure: MEAN_HOUR,
    query: queryShowing(table, (quote) => [
      `MIN(${quote(column ?? "")}) AS earliest`,
      `MAX(${quote(column ?? "")}) AS latest`,
    ]),
    // Rows that change their day are missing from one period and extra in the next.
    impact: { rows: "missing", columns: column ? [column] : [] },
  }));
}
