import { DAY } from "../base/dates.ts";
import { type Span, wallSeconds, within } from "./clock.ts";
import type { Dialect } from "./dialect.ts";
import type { TableSurvey } from "./survey.ts";

/** How far back to look for a table that has little or nothing in the span. */
export const LOOK_BACK_DAYS = 3650;

/** Which of a table's rows to read. */
export interface Selection {
  /** With none, the rows are read together, as day 0. */
  span?: Span;
  /** A query to read in the table's place. It has the table's columns. */
  query?: string;
  where?: string;
  /** The session's time zone. Null leaves the server's own. Default: the table's. */
  sessionZone?: string | null;
}

/** The SQL that all of a profile's queries start from. */
export interface RowSource {
  /** A row's time, as seconds since 1970 on the table's own clock. */
  seconds: string;
  day: string;
  /** What follows FROM, with any further conditions. */
  from(...conditions: string[]): string;
  sessionZone: string | undefined;
}

export function rowSourceOf(dialect: Dialect, survey: TableSurvey, selection: Selection): RowSource {
  const { time, partition, zone } = survey;
  const { span, query, where, sessionZone = zone } = selection;
  const seconds = time && span ? wallSeconds(time.clock, dialect, zone, span) : "0";
  const bounds = [
    time && span && within(time.clock, dialect, zone, span),
    // A row can be loaded long after the time that it carries, and a little before.
    partition &&
      span &&
      !query &&
      within(partition, dialect, zone, { from: span.from - 7, through: span.through + LOOK_BACK_DAYS }),
    where,
  ];
  const relation = query ? `(${query}) recomputed` : survey.from;
  return {
    seconds,
    day: `FLOOR((${seconds}) / ${DAY})`,
    from(...conditions) {
      const all = [...bounds, ...conditions].filter(Boolean);
      return all.length > 0 ? `${relation} WHERE ${all.join(" AND ")}` : relation;
    },
    sessionZone: sessionZone ?? undefined,
  };
}
