import { DateTime } from "luxon";
import { DAY_MS } from "../base/dates.ts";

// Schedulers and dbt compile the date and the id of each run into its SQL. They are not changes to that SQL.

const ID = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
const TIME = String.raw`(?:[T ]\d\d:?\d\d(?::?\d\d(?:\.\d+)?)?)?`;
const RUN_VALUE = new RegExp(
  String.raw`(?<![\da-f])${ID}|(?<![\d.])20\d\d(-?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])${TIME}(?!\d)`,
  "g",
);

/** Ingestion can lag a run by days. */
const LAG_DAYS = 7;
/** The start of the current month stands still, and then moves by all of it. */
const MONTH_DAYS = 31;

/** One version of some SQL, as it was run. */
export interface Compiled {
  text: string;
  /** What people wrote. A value that occurs in it is part of the logic. */
  authored: string;
  /** When the catalog stored it. */
  time: number;
}

/** Returns a test of whether people wrote a value. A list of thousands of ids is too long to search for each of them. */
function writtenIn({ authored }: Compiled): (value: string) => boolean {
  const whole = new Set(authored.match(RUN_VALUE));
  return (value) => whole.has(value) || authored.includes(value);
}

function valuesIn(version: Compiled): string[] {
  const isWritten = writtenIn(version);
  return (version.text.match(RUN_VALUE) ?? []).filter((value) => !isWritten(value));
}

/** NaN for an id. */
function timeOf(value: string): number {
  return DateTime.fromISO(value.replace(" ", "T"), { zone: "utc" }).toMillis();
}

/**
 * The text of a later version, with the earlier run's dates and ids in place of its own. A date is a run's own if it has
 * moved by about the time that has passed, so a variable that sets a cut-off still counts as a change.
 */
export function withRunValuesOf(earlier: Compiled, later: Compiled): string {
  const olds = valuesIn(earlier);
  const isSuccessor = (old: string, value: string): boolean => {
    const [from, to] = [timeOf(old), timeOf(value)];
    if (Number.isNaN(from) || Number.isNaN(to)) return Number.isNaN(from) && Number.isNaN(to);
    const slack = Math.abs(later.time - to) <= (MONTH_DAYS + LAG_DAYS) * DAY_MS ? MONTH_DAYS : LAG_DAYS;
    return Math.abs(to - from - (later.time - earlier.time)) <= slack * DAY_MS;
  };
  const isAligned = olds.length === valuesIn(later).length;
  const [isWritten, unmoved] = [writtenIn(later), new Set(olds)];
  let position = 0;
  return later.text.replace(RUN_VALUE, (value) => {
    if (isWritten(value)) return value;
    const candidates = isAligned ? olds.slice(position, ++position) : unmoved.has(value) ? [] : olds;
    return candidates.find((old) => isSuccessor(old, value)) ?? value;
  });
}
