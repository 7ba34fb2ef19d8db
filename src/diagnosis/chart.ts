import { range } from "es-toolkit";
import { DAY, dateOf, HOUR, instantOf } from "../base/dates.ts";
import type { Period } from "./diagnosis.ts";
import type { TableSeries } from "./series.ts";
import { loadedHours, ownChance } from "./stats/lateness.ts";
import { robustStats } from "./stats/robust.ts";
import { endsEarly } from "./stats/schedule.ts";

const CHART_DAYS = 28;

/** The latest complete period that has rows. `endsAt` is in epoch milliseconds. */
export function latestPeriodOf(table: TableSeries): { date: string; endsAt: number } | null {
  const { schedule, days, now, survey } = table;
  const ends = schedule.hours
    ? loadedHours(table).map((hour) => (hour + 1) * HOUR)
    : days
        .filter((day) => day !== days.at(-1) || !endsEarly(schedule, day))
        .map(({ day }) => (day + schedule.covers + 1) * DAY);
  const end = ends.findLast((one) => one <= now);
  if (table.isStatic || end === undefined) return null;
  return { date: dateOf(Math.ceil(end / DAY) - 1), endsAt: instantOf(end, survey.zone) };
}

/** Actual and usual rows for each recent period, oldest first. A scheduled day with no rows is listed with 0. */
export function chartOf(table: TableSeries): Period[] {
  if (table.isStatic) return [];
  const usual = robustStats(
    (day) => table.rows(day),
    table.periods.filter((day) => day < table.recentFrom),
  );
  return range(table.today - CHART_DAYS * (table.step > 1 ? 3 : 1), table.today)
    .filter((day) => table.on(day) ?? (table.step === 1 && day <= table.dueDay && ownChance(table, day) < 1))
    .map((day) => ({
      date: dateOf(day),
      rows: table.on(day)?.rows ?? 0,
      expected: Math.round(usual.center(day)) || null,
    }));
}
