import { range, round } from "es-toolkit";
import { DAY, dateOf, HOUR, weekdayOf } from "../../base/dates.ts";
import { plainName } from "../../warehouse/columns.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { TableSeries } from "../series.ts";
import { SCHEDULE, SIGNIFICANCE } from "../thresholds.ts";
import { robustStats } from "./robust.ts";
import { chanceOfNone, endsEarly, monthDayOf } from "./schedule.ts";

/** A table and those of its inputs that have periods. */
export interface Loads {
  table: TableSeries;
  inputs: TableSeries[];
}

/** How far a table is behind. Times are seconds on its own clock. */
export interface Lateness {
  loadedThrough: number;
  /** When the first period that it lacks ends, and when that period is due. */
  nextEndsAt: number;
  deadline: number;
  /** The scheduled days that it has missed. */
  missed: number[];
  lagDays: number;
  /** The evidence divided by the threshold. The table is stale from 1 up. */
  strength: number;
}

/** The probability, from the table's own history, that it has no rows on a day although nothing is wrong. */
export function ownChance({ schedule, settings }: TableSeries, day: number): number {
  return settings.holidays?.includes(dateOf(day)) ? 1 : (schedule.skip[weekdayOf(day)] ?? 0);
}

function usualRows(series: TableSeries, day: number): number {
  const reference = series.periods.filter((one) => one < Math.min(day, series.recentFrom));
  return robustStats((one) => series.rows(one), reference).center(day);
}

/** The same probability, given what the inputs had that day and what the table had the day before. */
function chanceOfSilence({ table, inputs }: Loads, day: number): number {
  const own = ownChance(table, day);
  if (own === 1) return 1;
  const { steady } = table.schedule;
  const byInput = inputs.map((input) => {
    if (input.on(day)) {
      const lull = input.rows(day) / usualRows(input, day);
      return !steady && lull < SCHEDULE.lull ? chanceOfNone(usualRows(table, day) * lull) || 0 : 0;
    }
    // An input that seldom loads on this weekday does not excuse a table that has always had rows on it.
    if (input.step > 1 || (input.schedule.skip[weekdayOf(day)] ?? 1) >= SCHEDULE.missed.seldom) return 0;
    return day > input.dueDay ? 1 : ownChance(input, day);
  });
  // A table that was down to a row or two may well have none the next day.
  const before = steady ? undefined : table.days.findLast((one) => one.day < day);
  const fallen = before && !endsEarly(table.schedule, before) && before.rows < usualRows(table, before.day) / Math.E;
  return Math.max(own, fallen ? chanceOfNone(before.rows + 1) : 0, ...byInput);
}

/**
 * Of some days with no rows, finds those that were scheduled, and the strength of the evidence that they are a fault.
 */
export function weighSilence(loads: Loads, silent: number[]): Pick<Lateness, "missed" | "strength"> {
  const { skip, longestGap } = loads.table.schedule;
  const chances = silent.map((day, n) => ({
    day,
    // After a month with no rows, only the table's own schedule is consulted.
    chance: Math.max(
      n < SIGNIFICANCE.weighedSilentDays ? chanceOfSilence(loads, day) : ownChance(loads.table, day),
      SIGNIFICANCE.leastSilence,
    ),
  }));
  const missed = chances.filter(({ chance }) => chance < 1).map(({ day }) => day);
  const logChance = chances.reduce((total, { chance }) => total + Math.log(chance), 0);
  // In a table that often has empty days, they come in runs, as between campaigns, so they are not independent.
  const oftenSilent =
    skip.filter((chance) => chance >= SIGNIFICANCE.oftenSilent && chance < 1).length >=
    SIGNIFICANCE.oftenSilentWeekdays;
  const bursty =
    (oftenSilent || loads.table.schedule.cadence === "irregular") &&
    silent.length <= SIGNIFICANCE.longestGaps * longestGap;
  return { missed, strength: bursty ? 0 : logChance / Math.log(SIGNIFICANCE.silence) };
}

/** Whether the latest day's load stopped early. Half a day is allowed, because it may load by another zone's days. */
function brokeOff({ table, inputs }: Loads, last: DayProfile): boolean {
  const { edges } = table.schedule;
  if (!edges || !endsEarly(table.schedule, last)) return false;
  const clockOf = ({ survey }: TableSeries): string => plainName(survey.time?.column ?? "");
  const wentOn = (input: TableSeries): boolean =>
    clockOf(input) === clockOf(table) && (input.on(last.day)?.last ?? 0) > last.last + edges.slack;
  return last.last < (edges.first + edges.last) / 2 || inputs.some(wentOn);
}

function dailyLateness(loads: Loads, last: DayProfile): Lateness {
  const { table } = loads;
  const partial = last.day <= table.dueDay && brokeOff(loads, last);
  const through = partial ? last.day - 1 : last.day;
  const { missed, strength } = weighSilence(loads, range(through + 1, Math.max(through, table.dueDay) + 1));
  const next = missed[0] ?? range(through + 1, through + 15).find((day) => ownChance(table, day) < 1) ?? through + 1;
  return {
    loadedThrough: partial ? last.day * DAY + last.last : Math.min((through + 1) * DAY, table.now),
    nextEndsAt: (next + 1) * DAY,
    deadline: (next + 1) * DAY + table.delay,
    missed,
    lagDays: (missed.at(-1) ?? through) - through,
    strength,
  };
}

function weeklyOrMonthlyLateness({ dueDay, delay, schedule, step, days }: TableSeries, last: DayProfile): Lateness {
  const { monthDays, covers } = schedule;
  const through = last.day + covers;
  const onTheDay =
    monthDays &&
    range(last.day + SCHEDULE.calendarSlackDays + 1, last.day + 40).find((day) => monthDays.includes(monthDayOf(day)));
  const everMoved = monthDays && days.some(({ day }) => !monthDays.includes(monthDayOf(day)));
  const next = onTheDay === undefined ? through + step : onTheDay + (everMoved ? SCHEDULE.calendarSlackDays : 0);
  const missed =
    dueDay < next ? [] : range(onTheDay ?? last.day + step, Math.max(dueDay - covers, last.day + step) + 1, step);
  if (dueDay >= next && missed.length === 0) missed.push(next);
  const nextEndsAt = (next + 1) * DAY;
  return {
    loadedThrough: (through + 1) * DAY,
    nextEndsAt,
    deadline: nextEndsAt + delay,
    missed,
    lagDays: dueDay - through,
    strength: 2 * missed.length,
  };
}

/** The hours that have rows, counted from 1970 on the table's own clock. */
export function loadedHours({ days, now }: TableSeries): number[] {
  return days
    .slice(-40)
    .flatMap(({ day, hours, last }) =>
      range(24).flatMap((hour) => ((hours ? hours[hour] : hour * HOUR <= last) ? day * 24 + hour : [])),
    )
    .filter((hour) => hour * HOUR < now);
}

export function isScheduledHour(table: TableSeries, hour: number): boolean {
  return (
    ((table.schedule.hours?.mask ?? 0) & (1 << (hour % 24))) !== 0 &&
    ownChance(table, Math.floor(hour / 24)) < SCHEDULE.missed.seldom
  );
}

/**
 * The strength of the evidence in some missing hours. It is lower if the inputs have so few events that hours can be
 * empty.
 */
export function strengthOfHours({ table, inputs }: Loads, missed: number, day: number): number {
  const events = inputs
    .filter(({ schedule }) => !schedule.steady)
    .map((input) => input.rows(day) || Number.POSITIVE_INFINITY);
  return Math.min(
    missed / (table.schedule.hours?.flawless ? 1 : SCHEDULE.flawedHours),
    (missed * Math.min(...events)) / 24 / SCHEDULE.sureEvents,
  );
}

function hourlyLateness(loads: Loads): Lateness {
  const { table } = loads;
  const isScheduled = (hour: number): boolean => isScheduledHour(table, hour);
  const last = loadedHours(table).at(-1) ?? 0;
  const next = range(last + 1, last + 15 * 24).find(isScheduled) ?? last + 1;
  const nextDay = Math.floor(next / 24);
  // Rows that end with a day may be loaded a day at a time, so they are given a day until a delay is known.
  const endsDay = nextDay > Math.floor(last / 24) && !table.settings.cadence;
  const delay = table.knownDelay ?? (endsDay ? 2 * DAY - HOUR : HOUR);
  const due = Math.floor((table.now - delay) / HOUR) - 1;
  const hours = range(next, Math.max(next, Math.min(due + 1, next + 15 * 24))).filter(isScheduled).length;
  return {
    loadedThrough: Math.min((last + 1) * HOUR, table.now),
    nextEndsAt: (next + 1) * HOUR,
    deadline: (next + 1) * HOUR + delay,
    missed: hours > 0 ? range(nextDay, Math.floor(due / 24) + 1) : [],
    lagDays: round(Math.max(0, due - last) / 24, 2),
    strength: hours && strengthOfHours(loads, hours, nextDay),
  };
}

/** Undefined for a table that has no schedule. */
export function latenessOf(loads: Loads): Lateness | undefined {
  const { table } = loads;
  const last = table.days.at(-1);
  if (!last || table.isStatic || table.schedule.cadence === "unknown") return undefined;
  if (table.schedule.hours) return hourlyLateness(loads);
  return table.step > 1 ? weeklyOrMonthlyLateness(table, last) : dailyLateness(loads, last);
}

export function freshnessEvidence({ now }: TableSeries, { loadedThrough, deadline }: Lateness): Record<string, number> {
  return {
    hours_since_last_load: round(Math.max(0, now - loadedThrough) / HOUR, 1),
    threshold_hours: round((deadline - loadedThrough) / HOUR, 1),
  };
}
