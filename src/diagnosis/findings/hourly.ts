import { range, round } from "es-toolkit";
import { DAY, HOUR, weekdayOf } from "../../base/dates.ts";
import type { Scene, Sight } from "../scene.ts";
import { plural } from "../wording.ts";
import { emptyLoad, type Lateness, ownChance } from "./freshness.ts";
import type { Spell } from "./spell.ts";

// Hours are counted from 1970 on the table's own clock.

/** Hours that would hold this many events at the day's average pace are not empty by chance, even at night. */
const SURE_EVENTS = 50;

const dayOfHour = (hour: number): number => Math.floor(hour / 24);

export function loadedHours({ days, now }: Sight): number[] {
  return days
    .slice(-40)
    .flatMap(({ day, hours, last }) =>
      range(24)
        .filter((hour) => (hours === null ? hour * HOUR <= last : hours & (1 << hour)))
        .map((hour) => day * 24 + hour),
    )
    .filter((hour) => hour * HOUR < now);
}

function scheduleOf(table: Sight): (hour: number) => boolean {
  const mask = table.rhythm.hours?.mask ?? 0;
  return (hour) => (mask & (1 << (hour % 24))) !== 0 && ownChance(table, dayOfHour(hour)) < 0.4;
}

/** An hour of a summary is empty when its input had no events, which is the likelier the fewer it has in a day. */
function strengthOf({ table, inputs }: Scene, missed: number, day: number): number {
  const events = inputs
    .filter(({ rhythm }) => !rhythm.steady)
    .map((input) => input.on(day)?.rows ?? Number.POSITIVE_INFINITY);
  const byEvents = (missed * Math.min(...events)) / 24 / SURE_EVENTS;
  return Math.min(missed / (table.rhythm.hours?.flawless ? 1 : 3), byEvents);
}

export function hourlyLateness(scene: Scene): Lateness {
  const { table } = scene;
  const isScheduled = scheduleOf(table);
  const last = loadedHours(table).at(-1) ?? 0;
  const next = range(last + 1, last + 15 * 24).find(isScheduled) ?? last + 1;
  // Rows that end with a day may be loaded a day at a time, so they are given a day until a delay is known.
  const endsDay = dayOfHour(next) > dayOfHour(last) && !table.settings.cadence;
  const delay = table.knownDelay ?? (endsDay ? 2 * DAY - HOUR : HOUR);
  const due = Math.floor((table.now - delay) / HOUR) - 1;
  const missed = range(next, Math.max(next, Math.min(due + 1, next + 15 * 24))).filter(isScheduled).length;
  return {
    loadedThrough: Math.min((last + 1) * HOUR, table.now),
    deadline: (next + 1) * HOUR + delay,
    firstMissed: dayOfHour(next),
    lagDays: round(Math.max(0, due - last) / 24, 2),
    strength: missed && strengthOf(scene, missed, dayOfHour(next)),
  };
}

/** Hours that are missing from days that have others. Whole days are found as in any table. */
export function missingHours(scene: Scene): Spell[] {
  const { table } = scene;
  const isScheduled = scheduleOf(table);
  const loaded = loadedHours(table);
  return loaded.flatMap((hour, n) => {
    const missed = range((loaded[n - 1] ?? hour - 1) + 1, hour).filter(isScheduled);
    const [first] = missed;
    if (first === undefined || missed.length >= 24) return [];
    const day = dayOfHour(first);
    const clocksWentForward = missed.length === 1 && weekdayOf(day) === 6 && first % 24 <= 3;
    const strength = strengthOf(scene, missed.length, day);
    if (strength < 1 || clocksWentForward) return [];
    const what = `no rows for ${plural(missed.length, "hour")} from ${String(first % 24).padStart(2, "0")}:00`;
    return [emptyLoad([day], what, strength, { empty_periods: missed.length })];
  });
}
