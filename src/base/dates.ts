import { DateTime, IANAZone } from "luxon";

// A `day` counts whole days since 1970-01-01 in a table's time zone. A `wall` time counts seconds from the same local
// midnight, as a wall clock there shows them. An `instant` is in milliseconds since the Unix epoch.

/** `HOUR` and `DAY` are in seconds. */
export const HOUR = 3600;
export const DAY = 86_400;
export const DAY_MS = DAY * 1000;

export function dayOf(date: string): number {
  return Date.parse(`${date}T00:00:00Z`) / DAY_MS;
}

export function dateOf(day: number): string {
  return new Date(day * DAY_MS).toISOString().slice(0, 10);
}

/** An instant as people read it, to the minute. Undefined if it is no time, or is out of range. */
export function minuteOf(instant: number | string): string | undefined {
  return new Date(instant).toJSON()?.replace(/T(\d\d:\d\d).*/, " $1 UTC");
}

/** 0 is Monday. */
export function weekdayOf(day: number): number {
  return (((day + 3) % 7) + 7) % 7;
}

/** Seconds that a zone's clocks are ahead of UTC at an instant. */
export function offsetAt(instantMs: number, zone: string | undefined): number {
  return zone === undefined ? 0 : IANAZone.create(zone).offset(instantMs) * 60;
}

export function wallOf(instantMs: number, zone: string | undefined): number {
  return instantMs / 1000 + offsetAt(instantMs, zone);
}

export function instantOf(wall: number, zone: string | undefined): number {
  if (zone === undefined) return wall * 1000;
  return DateTime.fromSeconds(wall, { zone: "utc" }).setZone(zone, { keepLocalTime: true }).toMillis();
}

/** Easter Sunday, by the Gregorian computus. */
function easterOf(year: number): number {
  const century = Math.floor(year / 100);
  const epact = (19 * (year % 19) + 15 + century - Math.floor(century / 4) - Math.floor((8 * century + 13) / 25)) % 30;
  const fullMoon = dayOf(`${year}-03-21`) + epact - Number(epact === 29 || (epact === 28 && year % 19 > 10));
  return fullMoon + 7 - ((weekdayOf(fullMoon) + 1) % 7);
}

/** The days on which businesses close in many countries: Christmas, New Year's Day, and Good Friday to Easter Monday. */
export function isCommonHoliday(day: number): boolean {
  const date = dateOf(day);
  const afterEaster = day - easterOf(Number(date.slice(0, 4)));
  return /-(12-2[56]|01-01)$/.test(date) || (afterEaster >= -2 && afterEaster <= 1);
}
