import { range } from "es-toolkit";
import { DAY, dateOf, HOUR, isCommonHoliday } from "../../base/dates.ts";
import { plural } from "../../base/text.ts";
import type { TableSeries } from "../series.ts";
import {
  freshnessEvidence,
  isScheduledHour,
  type Lateness,
  latenessOf,
  loadedHours,
  strengthOfHours,
  weighSilence,
} from "../stats/lateness.ts";
import { HISTORY, ROWS, SCHEDULE, STRENGTH } from "../thresholds.ts";
import {
  type CheckContext,
  type Detection,
  detection,
  type FindingDraft,
  queryShowing,
  remedyBySetting,
  whenOf,
} from "./detector.ts";
import { followedCount } from "./volume.ts";

/** Whether the table had no rows on this date or weekday last year either. Undefined if it was not loading then. */
function wasSilentLastYear({ observation }: CheckContext, day: number): boolean | undefined {
  const days = new Set(observation.yearBefore);
  const lastYear = [364, 365, 366].map((back) => day - back);
  const wasLoading = [-7, 7].every((away) => lastYear.some((one) => days.has(one + away)));
  return wasLoading ? lastYear.some((one) => !days.has(one) && days.has(one - 7) && days.has(one + 7)) : undefined;
}

/** Decides whether missing days are the table's own fault, are inherited from its inputs, or may be holidays. */
function attributionOf(context: CheckContext, missed: number[]): Pick<FindingDraft, "attribution" | "uncertainty"> {
  const { table, inputs } = context;
  if (inputs.length > 0) {
    const lacks = (input: TableSeries, day: number): boolean =>
      range(day, day + table.schedule.covers + 1).some((one) => !input.on(one));
    const followed = table.step === 1 ? followedCount(context) : undefined;
    const feeding = followed?.whole && followed.spread < ROWS.fixedShareSpread ? followed.inputs : inputs;
    if (feeding.every((input) => missed.every((day) => lacks(input, day)))) return { attribution: "upstream_gap" };
    // A table that keeps one kind of its input's rows has none while there are none of that kind.
    return {
      attribution: followed && !followed.whole && missed.every((day) => followed.count(day) === 0) ? "carried" : "own",
    };
  }
  const lastYear = missed.map((day) => wasSilentLastYear(context, day));
  if (lastYear.every((silent) => silent)) return { attribution: "minor" };
  const mayBeClosed = table.step === 1 && missed.every((day, n) => lastYear[n] ?? isCommonHoliday(day));
  const remedy = remedyBySetting(table.urn, `holidays: [${missed.map(dateOf).join(", ")}], if nothing was due then,`);
  return mayBeClosed
    ? { attribution: "uncertain", uncertainty: { why: "which may be a holiday", configure: remedy } }
    : {};
}

/** Whether an input is at least as far behind as the table, to the hour. */
function isAsLate(input: TableSeries, loadedThrough: number): boolean {
  const last = input.days.at(-1);
  return last !== undefined && last.day * DAY + (last.last || DAY) < loadedThrough + HOUR;
}

/** The finding for a table whose last rows are from `lastDay`. Its schedule or its SQL may have shown the lag. */
export function staleDraft(
  table: TableSeries,
  lateness: Lateness | undefined,
  lastDay: number,
  lagDays: number,
): FindingDraft {
  const lag = lagDays < 1 ? plural(Math.round(lagDays * 24), "hour") : plural(lagDays, "day");
  return {
    failureClass: "stale",
    lagDays,
    description: `is ${lag} behind: its last rows are from ${dateOf(lastDay)}`,
    evidence: { ...(lateness && freshnessEvidence(table, lateness)), last_period: dateOf(lastDay), lag_days: lagDays },
  };
}

/** Finds a table whose next load is overdue. */
export function staleTables(context: CheckContext): Detection[] {
  const { table, inputs, baseline } = context;
  const [lateness, last] = [latenessOf(context), table.days.at(-1)];
  if (!lateness || !last || lateness.strength < 1 || last.day === baseline?.accepted?.stoppedAt) return [];
  const { lagDays, strength, missed, loadedThrough } = lateness;
  const waits = inputs.length > 0 && inputs.every((input) => isAsLate(input, loadedThrough));
  // A feed that has always skipped hours now and then is not stale for skipping the last few.
  const isBrief = table.schedule.hours && !table.schedule.hours.flawless && lagDays * 24 < ROWS.missingHours;
  const draft: FindingDraft = {
    ...staleDraft(table, lateness, last.day, lagDays),
    query: queryShowing(table),
    ...(waits ? { attribution: "upstream_gap" } : isBrief ? { attribution: "minor" } : attributionOf(context, missed)),
  };
  return [detection(draft, strength, missed)];
}

function emptyLoad(
  { table }: CheckContext,
  days: number[],
  what: string,
  strength: number,
  more: Partial<FindingDraft>,
): Detection {
  const evidence = { empty_periods: days.length, first_empty_period: dateOf(days[0] ?? 0) };
  const description = `has ${what} ${whenOf(days, undefined)}`;
  return detection(
    { failureClass: "empty_load", description, evidence, query: queryShowing(table), ...more },
    strength,
    days,
  );
}

/** Whether some missing days are recent and have not been accepted. */
function isCurrent({ table, baseline }: CheckContext, days: number[]): boolean {
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  const { through = Number.NEGATIVE_INFINITY, stoppedAt = null } = baseline?.accepted ?? {};
  const endsAcceptedRest = stoppedAt !== null && first <= through + 1;
  return (
    last > through &&
    !endsAcceptedRest &&
    last >= table.recentFrom - (table.step > 1 ? table.step + SCHEDULE.calendarSlackDays : 0)
  );
}

/** Finds periods that are missing although later ones have loaded. */
export function missingPeriods(context: CheckContext): Detection[] {
  const { table, baseline } = context;
  const { step, dueDay, recentFrom } = table;
  if (table.isStatic || table.schedule.cadence === "unknown") return [];
  // If a guard saw a long history that is now gone, the table was truncated.
  const hadHistory = step === 1 && (baseline?.periods ?? 0) >= HISTORY.truncatedAfterWindows * table.recentDays;
  return table.days.flatMap(({ day }, n) => {
    const before = table.days[n - 1]?.day ?? (hadHistory && day > recentFrom ? recentFrom - 1 : day);
    const [from, through] = [Math.max(before, dueDay - table.historyDays) + 1, Math.min(day - 1, dueDay)];
    const silent =
      step > 1
        ? day - before >= SCHEDULE.missedPeriod * step
          ? [day - step]
          : []
        : range(from, Math.max(from, through + 1));
    if (silent.length === 0 || !isCurrent(context, silent)) return [];
    const { missed, strength } =
      step > 1 ? { missed: silent, strength: STRENGTH.inferred } : weighSilence(context, silent);
    return strength >= 1 && isCurrent(context, missed)
      ? [emptyLoad(context, missed, "no rows", strength, attributionOf(context, missed))]
      : [];
  });
}

/** Finds hours that are missing from an hourly table, on days that have other hours. */
export function missingHours(context: CheckContext): Detection[] {
  const { table, inputs } = context;
  const loaded = table.schedule.hours ? loadedHours(table) : [];
  return loaded.flatMap((hour, n) => {
    const missed = range((loaded[n - 1] ?? hour - 1) + 1, hour).filter((one) => isScheduledHour(table, one));
    const [first] = missed;
    const day = Math.floor((first ?? 0) / 24);
    if (first === undefined || !table.on(day) || !isCurrent(context, [day])) return [];
    const lacksWholeDay = range(day, Math.floor(hour / 24)).some((one) => !table.on(one));
    const strength = strengthOfHours(context, missed.length, day);
    if (strength < 1 || lacksWholeDay) return [];
    const what = `no rows for ${plural(missed.length, "hour")} from ${String(first % 24).padStart(2, "0")}:00`;
    const isCarried = inputs.some((input) =>
      missed.every((one) => input.on(Math.floor(one / 24))?.hours?.[one % 24] === 0),
    );
    const attribution = isCarried ? "carried" : missed.length < ROWS.missingHours ? "minor" : "own";
    return [emptyLoad(context, [day], what, strength, { attribution })];
  });
}

/** Finds a table that has no rows at all. */
export function emptyTables({ table, inputs, lookups, baseline }: CheckContext): Detection[] {
  if (!table.survey.empty || baseline?.accepted?.empty) return [];
  const isCarried = [...inputs, ...lookups].some(({ survey }) => survey.empty);
  const draft = {
    description: "has no rows at all",
    evidence: { rows: 0 },
    query: `SELECT COUNT(*) AS n_rows FROM ${table.survey.from}`,
  };
  return [
    detection(
      { failureClass: "empty_load", ...draft, attribution: isCarried ? "upstream_gap" : "own" },
      STRENGTH.certain,
    ),
  ];
}
