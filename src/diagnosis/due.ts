import { z } from "zod";
import { DAY, DAY_MS, dayOf, wallOf } from "../base/dates.ts";
import { InputError } from "../base/errors.ts";
import type { Span } from "../warehouse/clock.ts";

/**
 * A date says that data through that date is due. At an instant (epoch milliseconds), a period is due once it has
 * ended and the table's delay has passed.
 */
export type Due = { date: string } | { instant: number };

/** The furthest that any time zone is ahead of UTC. */
const FURTHEST_ZONE_MS = 14 * 3_600_000;

export function parseDue(text: string, now = Date.now()): Due {
  // Every table is stale as of a day that has not come, so a mistyped year would blame a healthy one.
  if (/^\d{4}-/.test(text) && Date.parse(text) > now + FURTHEST_ZONE_MS)
    throw new InputError(`${text} is in the future`);
  if (Number(text.slice(0, 4)) >= 1980) {
    if (z.iso.date().safeParse(text).success) return { date: text };
    if (z.iso.datetime({ offset: true }).safeParse(text).success) return { instant: Date.parse(text) };
  }
  throw new InputError(`"${text}" is not a date such as 2026-03-14 or a time such as 2026-03-14T09:00:00Z`);
}

export function formatDue(due: Due): string {
  return "date" in due ? due.date : new Date(due.instant).toISOString();
}

/** The moment being judged, in seconds on a table's own clock. */
export function nowOf(due: Due, zone: string | undefined): number {
  return "date" in due ? (dayOf(due.date) + 1) * DAY : wallOf(due.instant, zone);
}

/** The days to probe in order to judge at any moment from `first` to `last`, in any zone. */
export function spanOf(first: Due, last: Due, historyMs: number): Span {
  const day = (due: Due, margin: number): number =>
    "date" in due ? dayOf(due.date) : Math.floor(due.instant / DAY_MS) + margin;
  return { from: day(first, -3) - Math.ceil(historyMs / DAY_MS), through: day(last, 1) };
}

/** The moment being judged, in epoch milliseconds. A date is taken to end in UTC. */
export function endOf(due: Due): number {
  return "date" in due ? Date.parse(due.date) + DAY_MS : due.instant;
}

/** Milliseconds from the moment judged to now. */
export function ageOf(due: Due): number {
  return Date.now() - endOf(due);
}
