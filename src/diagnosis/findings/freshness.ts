import { range, round } from "es-toolkit";
import { DAY, dateOf, HOUR, weekdayOf } from "../../base/dates.ts";
import { plainName } from "../../warehouse/columns.ts";
import type { Day } from "../../warehouse/profile.ts";
import { type Baseline, isAllZeros } from "../baseline.ts";
import type { Finding } from "../diagnosis.ts";
import { compare, rowsFigure } from "../figures.ts";
import { centerOn } from "../norm.ts";
import { chanceOfNone, endsEarly, PERIOD_DAYS } from "../rhythm.ts";
import type { Scene, Sight } from "../scene.ts";
import { chanceOfShutting, crossedFilter } from "../slice.ts";
import { plural } from "../wording.ts";
import type { Spell } from "./spell.ts";

/** A silence is a fault when a healthy table would keep it less often than this. */
const UNLIKELY = 0.002;
/** Even a table that has never missed a day is given this chance of it, which sets how strength grows. */
const LEAST_CHANCE = 1e-6;
/** The chance that no row passes a filter, on a day when the values that it tests have moved. */
const EMPTIED_BY_FILTER = 0.2;

export function ownChance({ rhythm, settings }: Sight, day: number): number {
  return settings.holidays?.includes(dateOf(day)) ? 1 : (rhythm.skip[weekdayOf(day)] ?? 0);
}

/** The chance that nothing is wrong with the table when it has no rows on a day. */
function chanceOfSilence(scene: Scene, baseline: Baseline, day: number): number {
  const { table, inputs } = scene;
  const { norms, rhythm } = baseline;
  const usual = norms[rowsFigure(scene, table).id];
  const byInput = inputs.map((input) => {
    if (input.on(day)) {
      if (crossedFilter(scene, baseline, day)) return EMPTIED_BY_FILTER;
      const lull = compare(rowsFigure(scene, input), norms, day)?.gap ?? 0;
      return usual && !rhythm.steady && lull < -0.3 ? chanceOfNone(Math.exp(centerOn(usual, day) + lull)) : 0;
    }
    // An input that never loads on this day, or seldom, is no reason for this table to be silent when it never was.
    if (PERIOD_DAYS[input.rhythm.cadence] || (input.rhythm.skip[weekdayOf(day)] ?? 1) >= 0.4) return 0;
    return day > input.dueDay ? 1 : ownChance(input, day);
  });
  // A table that was down to a row or two may well have none the next day.
  const before = rhythm.steady ? undefined : table.days.findLast((one) => one.day < day);
  const fallen =
    before && !endsEarly(rhythm, before) && (compare(rowsFigure(scene, table), norms, before.day)?.gap ?? 0) < -1;
  return Math.max(ownChance(table, day), fallen ? chanceOfNone(before.rows + 1) : 0, ...byInput);
}

/** The scheduled days among some silent ones, and how many times over their silence passes the bar. */
function weigh(scene: Scene, baseline: Baseline, silent: number[]): { missed: number[]; strength: number } {
  const { cadence, longestGap } = scene.table.rhythm;
  const chances = silent.map((day) => ({ day, chance: Math.max(chanceOfSilence(scene, baseline, day), LEAST_CHANCE) }));
  const missed = chances.filter(({ chance }) => chance < 1).map(({ day }) => day);
  const logChance = chances.reduce((total, { chance }) => total + Math.log(chance), 0);
  const shut = chanceOfShutting(scene, baseline, missed);
  const bursty = cadence === "irregular" && silent.length <= 3 * longestGap;
  return { missed, strength: bursty ? 0 : Math.max(logChance, Math.log(shut)) / Math.log(UNLIKELY) };
}

/** Whether the latest day broke off early. Half a day is allowed, for a table loaded by another zone's days. */
function brokeOff({ table, inputs }: Scene, last: Day): boolean {
  const { edges } = table.rhythm;
  if (!edges || !endsEarly(table.rhythm, last)) return false;
  const clockOf = ({ probe }: Sight): string => plainName(probe.time?.column ?? "");
  const wentOn = (input: Sight): boolean =>
    clockOf(input) === clockOf(table) && (input.on(last.day)?.last ?? 0) > last.last + edges.slack;
  return last.last < (edges.first + edges.last) / 2 || inputs.some(wentOn);
}

/** How far a table is behind. Times are seconds on its own clock. */
export interface Lateness {
  loadedThrough: number;
  /** When the first period that it lacks is due. */
  deadline: number;
  firstMissed: number;
  lagDays: number;
  strength: number;
}

export function latenessOf(scene: Scene, baseline: Baseline, last: Day): Lateness {
  const { table } = scene;
  const { dueDay, delay, rhythm } = table;
  const step = PERIOD_DAYS[rhythm.cadence];
  if (step) {
    const through = last.day + rhythm.covers;
    const missed = Math.floor((dueDay - through) / step);
    const [loadedThrough, deadline] = [(through + 1) * DAY, (through + step + 1) * DAY + delay];
    return { loadedThrough, deadline, firstMissed: last.day + step, lagDays: dueDay - through, strength: 2 * missed };
  }
  const partial = last.day <= dueDay && brokeOff(scene, last);
  const through = partial ? last.day - 1 : last.day;
  const { missed, strength } = weigh(scene, baseline, range(through + 1, Math.max(through, dueDay) + 1));
  const next = missed[0] ?? range(through + 1, through + 15).find((day) => ownChance(table, day) < 1) ?? through + 1;
  return {
    loadedThrough: partial ? last.day * DAY + last.last : Math.min((through + 1) * DAY, table.now),
    deadline: (next + 1) * DAY + delay,
    firstMissed: next,
    lagDays: (missed.at(-1) ?? through) - through,
    strength,
  };
}

export function freshnessEvidence({ now }: Sight, { loadedThrough, deadline }: Lateness): Finding["evidence"] {
  return {
    hours_since_last_load: round(Math.max(0, now - loadedThrough) / HOUR, 1),
    threshold_hours: round((deadline - loadedThrough) / HOUR, 1),
  };
}

export function staleness(table: Sight, lateness: Lateness, last: Day): Finding[] {
  const { lagDays, strength, firstMissed } = lateness;
  if (strength < 1) return [];
  const lag = lagDays < 1 ? plural(Math.round(lagDays * 24), "hour") : plural(lagDays, "day");
  return [
    {
      failureClass: "stale",
      column: null,
      since: dateOf(firstMissed),
      lagDays,
      description: `is ${lag} behind: its last rows are from ${dateOf(last.day)}`,
      strength,
      evidence: { ...freshnessEvidence(table, lateness), last_period: dateOf(last.day), lag_days: lagDays },
    },
  ];
}

export function emptyLoad(days: number[], what: string, strength: number, evidence: Finding["evidence"] = {}): Spell {
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  const when = first === last ? `on ${dateOf(first)}` : `from ${dateOf(first)} to ${dateOf(last)}`;
  return {
    days,
    finding: {
      failureClass: "empty_load",
      column: null,
      since: dateOf(first),
      lagDays: null,
      description: `has ${what} ${when}`,
      strength,
      evidence: { empty_periods: days.length, first_empty_period: dateOf(first), ...evidence },
    },
  };
}

/** Periods that are missing although later ones are there, and periods of nothing but zeros. */
export function emptyLoads(scene: Scene, baseline: Baseline): Spell[] {
  const { table } = scene;
  const step = PERIOD_DAYS[table.rhythm.cadence];
  const horizon = table.dueDay - table.historyDays;
  const gaps = table.days.flatMap(({ day }, n) => {
    // Rows that a frozen baseline was learned from, and that are gone, were truncated.
    const lostPast = baseline.periods >= 2 * table.recentDays && day > table.dueDay - table.recentDays + 1;
    const before = table.days[n - 1]?.day ?? (lostPast && !step ? table.dueDay - table.recentDays : day);
    if (step) return day - before >= 1.8 * step ? [{ ...emptyLoad([before + step], "no rows", 2), days: [day] }] : [];
    const silent = range(Math.max(before, horizon) + 1, Math.max(before, horizon, Math.min(day - 1, table.dueDay)) + 1);
    const { missed, strength } = weigh(scene, baseline, silent);
    return strength >= 1 ? [emptyLoad(missed, "no rows", strength)] : [];
  });
  const zeros = table.periods.filter(
    (day) =>
      baseline.neverZero &&
      day <= table.dueDay &&
      isAllZeros(scene, day) &&
      (step || chanceOfSilence(scene, baseline, day) < UNLIKELY),
  );
  const runs: number[][] = [];
  for (const day of zeros) {
    if (runs.at(-1)?.at(-1) === day - 1) runs.at(-1)?.push(day);
    else runs.push([day]);
  }
  return [...gaps, ...runs.map((days) => emptyLoad(days, "nothing but zeros", 2 * days.length))];
}
