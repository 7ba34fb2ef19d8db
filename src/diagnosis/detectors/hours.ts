import { minBy, range, sum } from "es-toolkit";
import { DAY_MS, offsetAt, weekdayOf } from "../../base/dates.ts";
import { plural } from "../../base/text.ts";
import { findEpisode } from "../stats/episodes.ts";
import { median } from "../stats/robust.ts";
import { CHANCE, HOURS } from "../thresholds.ts";
import { type CheckContext, type Detection, fromEpisode, queryShowing } from "./detector.ts";

const HOURS_OF_DAY = range(24);
const SHIFTS = range(-11, 13).filter((shift) => shift !== 0);
/** Between them, these change their clocks on the dates that nearly every zone with summer time does. */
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

/** The share of rows that would have to move for one day's hours to match another's, once shifted. */
const distance = (usual: number[], shares: number[], shift: number): number =>
  sum(usual.map((share, hour) => Math.abs(share - (shares[(hour + shift + 24) % 24] ?? 0)))) / 2;

/** A day whose rows have moved by whole hours, as they do when a feed changes its time zone. */
export function shiftedHours(context: CheckContext): Detection[] {
  const { table, timeline } = context;
  const column = table.survey.time?.column;
  const byDay = new Map(
    timeline.periods.flatMap((day) => {
      const { hours, rows = 0 } = table.on(day) ?? {};
      return hours && rows >= HOURS.leastRows ? [[day, hours.map((count) => count / rows)] as const] : [];
    }),
  );
  const typicalOf = (days: number[]): number[] =>
    HOURS_OF_DAY.map((hour) => median(days.map((day) => byDay.get(day)?.[hour] ?? 0)));
  const [oldest] = byDay.values();
  const episode = findEpisode(timeline, {
    series: (day) => (oldest && byDay.has(day) ? distance(oldest, byDay.get(day) ?? [], 0) : Number.NaN),
    learn(reference) {
      // People get up later at weekends, which is a shift too, so a day is unusual only if it is unlike both kinds.
      const kinds = [reference.filter((day) => weekdayOf(day) < 5), reference.filter((day) => weekdayOf(day) >= 5)];
      const typical = kinds.filter((days) => days.length > 0).map(typicalOf);
      return (day) => {
        const shares = byDay.get(day) ?? [];
        const distanceAt = (shift: number): number =>
          Math.min(...typical.map((usual) => distance(usual, shares, shift)));
        if (distanceAt(0) < HOURS.moved) return undefined;
        const shift = minBy(SHIFTS, distanceAt) ?? 0;
        const better = distanceAt(0) / Math.max(distanceAt(shift), 0.01);
        return better >= HOURS.betterFit
          ? { z: (CHANCE.z * better) / HOURS.sureFit, size: Math.abs(shift), observed: shift, expected: 0 }
          : undefined;
      };
    },
  });
  if (!episode || (episode.latest.size === 1 && clocksChangedNear(episode.days[0] ?? 0))) return [];
  return fromEpisode(context, episode, ({ latest }) => ({
    failureClass: "distribution_shift",
    column,
    description: `has had ${column} ${plural(latest.size, "hour")} ${latest.observed < 0 ? "earlier" : "later"} in the day than before, as after a change of time zone,`,
    evidence: { shift_hours: latest.observed },
    query: queryShowing(table, (quote) => [
      `MIN(${quote(column ?? "")}) AS earliest`,
      `MAX(${quote(column ?? "")}) AS latest`,
    ]),
    // Rows that change their day are missing from one period and extra in the next.
    impact: { rows: "missing", columns: column ? [column] : [] },
  }));
}
