import { DAY_MS } from "../base/dates.ts";
import type { Due } from "../diagnosis/due.ts";
import { isoOf } from "./investigation.ts";

// An as-of is stored as text: a date, through which data is due, or an ISO time.

/** Times this close together would get the same diagnosis. */
const NEAR_MS = 3_600_000;

export const isDate = (asOf: string): boolean => asOf.length === 10;

export const dayOfAsOf = (asOf: string): string => asOf.slice(0, 10);

/** A date stands for the end of its day. */
export const timeOf = (asOf: string): number => Date.parse(asOf) + (isDate(asOf) ? DAY_MS : 0);

/**
 * The as-of that a point asks for. A future date is ignored, and a future time, from a sender's fast clock, becomes
 * now.
 */
export function asOfPoint({ at, asOf }: { at: number; asOf: string | null }, now: number): string {
  return asOf !== null && Date.parse(asOf) <= now ? asOf : isoOf(Math.min(at, now));
}

/** Parses a stored as-of. It is capped at now, since it can lie in the future once the clock has been set back. */
export function dueOf(asOf: string, now: number): Due {
  const start = Date.parse(asOf);
  return isDate(asOf) && start <= now ? { date: asOf } : { instant: Math.min(start, now) };
}

export function isNear(asOf: string, other: string): boolean {
  return isDate(asOf) === isDate(other) && Math.abs(timeOf(asOf) - timeOf(other)) <= NEAR_MS;
}
