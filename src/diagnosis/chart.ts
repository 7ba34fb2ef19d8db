import { range } from "es-toolkit";
import { DAY, dateOf, HOUR, instantOf } from "../base/dates.ts";
import { figure } from "../base/text.ts";
import type { CheckContext, Detection } from "./detectors/detector.ts";
import type { FindingChart, HopEvidence, Period } from "./diagnosis.ts";
import { type Measure, ROW_COUNT } from "./measures.ts";
import type { TableSeries } from "./series.ts";
import { loadedHours, ownChance } from "./stats/lateness.ts";
import { type DailySeries, robustStats } from "./stats/robust.ts";
import { endsEarly } from "./stats/schedule.ts";

const CHART_DAYS = 28;
const LEAD_UP_DAYS = 7;
/** A load that goes wrong can spoil every column of a wide table at once. */
const CHARTED_FINDINGS = 4;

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

/** The periods to chart, oldest first. They include scheduled days with no rows, and the lead-up to any bad days. */
function chartedDays(table: TableSeries, badDays: number[] = []): number[] {
  const recent = table.today - CHART_DAYS * (table.step > 1 ? 3 : 1);
  const leadUp = Math.max((badDays[0] ?? table.today) - LEAD_UP_DAYS, table.periods[0] ?? recent);
  const isScheduled = (day: number): boolean => table.step === 1 && day <= table.dueDay && ownChance(table, day) < 1;
  return range(Math.min(recent, leadUp), table.today).filter(
    (day) => table.on(day) !== undefined || badDays.includes(day) || isScheduled(day),
  );
}

/** A measure's usual value on any day, learned from the periods before the recent ones and before a fault. */
function usualOf(table: TableSeries, { of }: Measure, faultSince = table.recentFrom): DailySeries {
  const earlier = table.periods.filter((day) => day < Math.min(faultSince, table.recentFrom));
  return robustStats((day) => of(table.on(day)), earlier).center;
}

/** Actual and usual rows for each recent period, oldest first. */
export function chartOf(table: TableSeries): Period[] {
  if (table.isStatic) return [];
  const usual = usualOf(table, ROW_COUNT);
  return chartedDays(table).map((day) => ({
    date: dateOf(day),
    rows: ROW_COUNT.of(table.on(day)),
    expected: Math.round(usual(day)) || null,
  }));
}

/** The mean of a few rows is close to a row's value, so a personal column's is not charted. */
function mayChart({ catalog: { personal = [] } }: CheckContext, { reveals }: Measure): boolean {
  return reveals === undefined || (personal !== "all" && !personal.includes(reveals.toLowerCase()));
}

function findingChartOf(context: CheckContext, found: Detection): FindingChart | undefined {
  const { table } = context;
  const { badDays } = found;
  const [measure, reference] =
    found.measure && mayChart(context, found.measure) ? [found.measure, found.reference] : [ROW_COUNT];
  const days = table.isStatic ? [] : chartedDays(table, badDays);
  // The rows of a table that is faulty as a whole say nothing of that fault.
  if (days.length === 0 || (measure !== found.measure && badDays.length === 0)) return undefined;
  const listed = (series: DailySeries): (number | null)[] =>
    days.map(series).map((value) => (Number.isFinite(value) ? figure(value) : null));
  const byReference = (day: number): number =>
    day < (reference?.days[0]?.day ?? day) ? Number.NaN : measure.of(reference?.days.find((one) => one.day === day));
  return {
    measure: measure.name,
    isShare: measure.isShare ?? false,
    dates: days.map(dateOf),
    values: listed((day) => measure.of(table.on(day))),
    usual: listed(usualOf(table, measure, badDays[0])),
    faultyDates: days.filter((day) => badDays.includes(day)).map(dateOf),
    ...(reference && { recomputed: { name: reference.name, values: listed(byReference) } }),
  };
}

/** A table's findings, the first few with a chart of the figure that went wrong. */
export function chartedFindings(context: CheckContext | undefined, found: Detection[]): HopEvidence["findings"] {
  return found.map((one, n) => {
    const chart = context && n < CHARTED_FINDINGS ? findingChartOf(context, one) : undefined;
    return chart ? { ...one.finding, chart } : one.finding;
  });
}
