import { countBy, mean, median, range, sum } from "es-toolkit";
import { dateOf, HOUR, weekdayOf } from "../../base/dates.ts";
import type { TableSettings } from "../../config/diagnosis.ts";
import { plainName } from "../../warehouse/columns.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { TableSurvey } from "../../warehouse/survey.ts";
import type { Cadence } from "../diagnosis.ts";
import { DAY_END, HISTORY, SCHEDULE, SIGNIFICANCE } from "../thresholds.ts";

/** When a table has rows. */
export interface LoadSchedule {
  cadence: Cadence;
  /**
   * For each weekday from Monday, the probability that a healthy table has no rows. It is 1 on a day that never has
   * any.
   */
  skip: number[];
  /** Its row count is steady, because it has one row for each entity, such as each zone, and not for each event. */
  steady: boolean;
  /** The longest gap between two days with rows, in days. */
  longestGap: number;
  /**
   * For an hourly table: a bit for each hour that always has rows. It is `flawless` if it does not skip hours now and
   * then.
   */
  hours: { mask: number; flawless: boolean } | null;
  /**
   * For a table with rows all day, in seconds: the usual times of its first and last rows, and how early the last may
   * be.
   */
  edges: { first: number; last: number; slack: number } | null;
  /** Days that a weekly or monthly row covers after the date that it carries. */
  covers: number;
  /** For a table that loads several times a month by the calendar, on which days. -1 is the last. */
  monthDays?: number[];
}

const MIN_DAYS = HISTORY.minPeriods;
export const PERIOD_DAYS: Partial<Record<Cadence, number>> = { weekly: 7, monthly: 31 };

/** The chance that a period which expects this many events has none, allowing for a slow day. */
export function chanceOfNone(expected: number): number {
  return Math.exp(-SCHEDULE.slowDay * expected);
}

const gapsOf = (days: DayProfile[]): number[] => days.slice(1).map(({ day }, n) => day - (days[n]?.day ?? day));

function longCadence(days: DayProfile[]): "weekly" | "monthly" | undefined {
  const gaps = gapsOf(days.slice(-SCHEDULE.latestLoads));
  const mostly = (low: number, high: number): boolean =>
    gaps.length >= 2 && gaps.filter((gap) => gap >= low && gap <= high).length >= SCHEDULE.regularGaps * gaps.length;
  if (mostly(...SCHEDULE.gapDays.weekly)) return "weekly";
  return mostly(...SCHEDULE.gapDays.monthly) ? "monthly" : undefined;
}

/** A day's place in its month. -1 is the last, whichever number that has. */
export function monthDayOf(day: number): number {
  return dateOf(day + 1).endsWith("-01") ? -1 : Number(dateOf(day).slice(8));
}

/** The days of the month that have had a load in nearly every month, if they account for nearly every load. */
function monthDaysOf(days: DayProfile[]): number[] | undefined {
  const months = ((days.at(-1)?.day ?? 0) - (days[0]?.day ?? 0)) / 30.4;
  if (months < 2 || days.length > SCHEDULE.mostLoadsPerMonth * (months + 1)) return undefined;
  const counts = Object.entries(countBy(days, ({ day }) => monthDayOf(day)));
  const regular = counts.filter(([, count]) => count >= Math.max(2, SCHEDULE.monthDayMet * months));
  const fits = regular.length > 1 && sum(regular.map(([, count]) => count)) >= SCHEDULE.monthDayLoads * days.length;
  return fits ? regular.map(([monthDay]) => Number(monthDay)) : undefined;
}

function isSteady(days: DayProfile[]): boolean {
  const steps = days
    .slice(1)
    .map(({ rows }, n) => (rows - (days[n]?.rows ?? 0)) ** 2)
    .sort((a, b) => a - b);
  return (
    steps.length < 3 || mean(steps.slice(0, -2)) / 2 < SCHEDULE.steadyVariance * median(days.map(({ rows }) => rows))
  );
}

/** Estimates `LoadSchedule.skip`. The one longest gap is left out if it looks like an outage. */
function skipChances(days: DayProfile[], steady: boolean): number[] {
  const rows = new Map(days.map(({ day, rows }) => [day, rows]));
  const gaps = gapsOf(days);
  const longest = Math.max(...gaps);
  const outage = longest > SCHEDULE.outageDays ? (days[gaps.indexOf(longest)]?.day ?? 0) : Number.POSITIVE_INFINITY;
  const calendar = range(days[0]?.day ?? 0, (days.at(-1)?.day ?? 0) + 1).filter(
    (day) => day <= outage || day >= outage + longest,
  );
  const missedOn = range(7).map((weekday) => {
    const dates = calendar.filter((day) => weekdayOf(day) === weekday);
    const misses = dates.filter((day) => !rows.has(day)).length;
    // In a short history one miss is half of that weekday's dates, and still no habit.
    if (misses === 1 && dates.length > 1) return 0;
    return dates.length > 0 ? misses / dates.length : 1;
  });
  const regular = calendar.filter((day) => (missedOn[weekdayOf(day)] ?? 1) < SCHEDULE.missed.seldom);
  const lapses = regular.filter((day, n) => !rows.has(day) && rows.has(regular[n - 1] ?? day)).length;
  const habit =
    lapses >= SCHEDULE.habit[missedOn.some((share) => share >= SCHEDULE.missed.never) ? "weekdays" : "daily"];
  const usual = habit ? regular.filter((day) => !rows.has(day)).length / regular.length : 0;
  const open = calendar.filter((day) => (missedOn[weekdayOf(day)] ?? 1) < SCHEDULE.missed.never);
  const closed = open.filter((day) => !rows.has(day)).length;
  const scattered = closed > 1 ? closed / open.length : 0;
  const thinnest = days.map((day) => day.rows).sort((a, b) => a - b)[Math.floor(days.length / 10)] ?? 0;
  return missedOn.map((share, weekday) => {
    if (share >= SCHEDULE.missed.never) return 1;
    const counts = days.filter(({ day }) => weekdayOf(day) === weekday).map((day) => day.rows);
    // Events come in bursts, so it is a slow day's count that says how likely none is.
    const slowDay = Math.min(median(counts), thinnest);
    return Math.max(
      share >= SCHEDULE.missed.seldom ? share : usual,
      steady ? 0 : chanceOfNone(slowDay),
      scattered >= SIGNIFICANCE.oftenSilent ? scattered : 0,
    );
  });
}

function hoursOf(days: DayProfile[], forced: boolean): LoadSchedule["hours"] {
  // The oldest day may start anywhere.
  const masks = days
    .slice(1)
    .map(({ hours, onTheHour }) =>
      hours && (onTheHour || forced) ? sum(hours.map((rows, hour) => (rows > 0 ? 1 << hour : 0))) : null,
    );
  if (masks.length < 2 || masks.includes(null)) return null;
  const misses = range(24).map((hour) => masks.filter((mask) => !((mask ?? 0) & (1 << hour))).length);
  const always = range(24).filter((hour) => (misses[hour] ?? 0) <= Math.min(1, masks.length / 10));
  if (always.length < (forced ? 1 : SCHEDULE.leastHours)) return null;
  const sometimes = misses.filter((count) => count > 0 && count < masks.length).length;
  return { mask: sum(always.map((hour) => 1 << hour)), flawless: sometimes <= 1 };
}

function edgesOf(days: DayProfile[]): LoadSchedule["edges"] {
  const lasts = days.map(({ last }) => last).sort((a, b) => a - b);
  const [first, last] = [median(days.map((day) => day.first)), median(lasts)];
  const early = last - (lasts[Math.floor(lasts.length / 10)] ?? 0);
  const dense =
    median(days.map(({ rows }) => rows)) >= DAY_END.leastRows &&
    last - first >= DAY_END.leastHours * HOUR &&
    early <= DAY_END.variesHours * HOUR;
  return dense ? { first, last, slack: Math.max(DAY_END.slack.hours * HOUR, DAY_END.slack.times * early) } : null;
}

/** Whether a day's rows stop before they usually do, by more than its own pace explains. */
export function endsEarly({ edges }: LoadSchedule, day: DayProfile): boolean {
  const tail = (edges?.last ?? 0) - day.last;
  return (
    edges !== null &&
    tail > edges.slack &&
    (tail * day.rows) / Math.max(day.last - edges.first, HOUR) >= DAY_END.missingRows
  );
}

export interface History {
  time: TableSurvey["time"];
  settings: TableSettings;
  /** Days that have ended, oldest first. */
  days: DayProfile[];
  today: number;
  historyDays: number;
  recentDays: number;
}

function learnedCadence(
  { time, days, today, historyDays, recentDays }: History,
  past: DayProfile[],
  skip: number[],
): Cadence {
  const last = days.at(-1)?.day;
  if (!time || last === undefined) return "static";
  const { role } = time;
  const silent = today - last > historyDays / 2;
  const long = longCadence(days);
  if (long) return long;
  if (past.length < MIN_DAYS) {
    // One recent day may be a new table, one that was just truncated, or a snapshot that is overwritten.
    const begun = days.length > 1 ? median(gapsOf(days)) <= 1 : role !== "load" && today - last <= recentDays;
    const young = begun && !silent;
    return young && role !== "update" ? "unknown" : "static";
  }
  if (skip.filter((chance) => chance < SCHEDULE.missed.seldom).length < SCHEDULE.leastWeekdays)
    return role === "update" ? "static" : "irregular";
  return skip.some((chance) => chance === 1) ? "weekdays" : "daily";
}

/** Learns when a table loads from the days on which it has rows. A configured `cadence` wins. */
export function learnSchedule(history: History): LoadSchedule {
  const { time, settings, days, today, historyDays, recentDays } = history;
  const last = days.at(-1)?.day ?? today;
  const window = days.filter(({ day }) => day > last - historyDays);
  const older = window.filter(({ day }) => day < today - recentDays);
  const past = older.length >= 2 * MIN_DAYS ? older : window;
  const enough = past.length >= MIN_DAYS;
  const steady = isSteady(past);
  const learnedSkip = enough ? skipChances(past, steady) : range(7).map(() => 0);
  const stated = settings.cadence;
  const monthDays =
    stated || longCadence(days) === "weekly" ? undefined : monthDaysOf(days.slice(-SCHEDULE.latestLoads));
  const base = stated ?? (monthDays ? "monthly" : learnedCadence(history, past, learnedSkip));
  const daily = ["hourly", "daily", "weekdays"].includes(base);
  const hours = daily && (stated ?? "hourly") === "hourly" ? hoursOf(past, stated === "hourly") : null;
  const skip = learnedSkip.map((chance, weekday) => {
    if (stated === "weekdays") return weekday < 5 ? 0 : 1;
    return stated === "daily" ? 0 : chance;
  });
  const column = plainName(time?.column ?? "");
  const onTheFirst = days.slice(-3).every(({ day }) => dateOf(day).endsWith("-01"));
  const labelsStart =
    !/(^|_)end|snapshot|as_?of/.test(column) && (/week|month|period|start|begin/.test(column) || onTheFirst);
  return {
    cadence: hours ? "hourly" : base,
    skip,
    steady,
    longestGap: Math.max(1, ...gapsOf(past)),
    hours: hours ?? (stated === "hourly" ? { mask: 2 ** 24 - 1, flawless: true } : null),
    edges: daily && enough ? edgesOf(past) : null,
    ...(monthDays && { monthDays }),
    covers: labelsStart && !monthDays ? (PERIOD_DAYS[base] ?? 1) - 1 : 0,
  };
}
