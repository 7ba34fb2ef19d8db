/** How a column of a time type stores a moment: a whole day, a clock reading with no zone, or an instant. */
export type TimeType = "date" | "wall" | "instant";

/** What differs between engines in the SQL that probes use. Arguments and results are SQL expressions. */
export interface Dialect {
  quote(identifier: string): string;
  double(value: string): string;
  /** A floating-point value with NaN, which data frames write for "missing", as NULL. */
  notNan(value: string): string;
  /** The number that a text spells, else NULL. Never an error. */
  parseNumber(text: string): string;
  /** Whether a text starts as an ISO 8601 date does. */
  isIso(text: string): string;
  /** Seconds since 1970, reading a value with no zone as if it were UTC. */
  seconds(value: string, type: TimeType): string;
  /** A literal for "YYYY-MM-DD HH:MM:SS", in UTC if it is an instant. */
  timeLiteral(text: string, type: TimeType): string;
  deviation(value: string): string;
  /** Any value as text that is compared letter by letter. */
  text(value: string): string;
  /** A boolean as text, where `text` cannot cast one. */
  booleanText?(value: string): string;
  /** A cheaper COUNT(DISTINCT) for the few rows of a sample. */
  countDistinct?(value: string): string;
  /** A whole number from 0 to 2^24 that depends only on a text. */
  hash(text: string): string;
  remainder(integer: string, divisor: number): string;
  /** The date of an instant in a zone, for a query that people read. */
  dateIn(instant: string, zone: string): string;
  /** Ends a subquery, so that the engine computes its columns once instead of once for each use. */
  fence?: string;
  /** What a plain TIMESTAMP is. */
  timestamp: TimeType;
  /** The engine does not enforce declared types, so any column can hold anything. */
  loose?: boolean;
  /** A stand-in for a floating-point value, where a window cannot be partitioned by one. */
  floatKey?(value: string): string;
  /** A faster way to the seconds in an ISO text's date and time, ignoring its offset. */
  isoSeconds?(text: string): string;
}

// Written without backslashes, which engines disagree about. The lengths keep a cast from overflowing.
export const NUMBER_PATTERN = "'^ *[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([eE][-+]?[0-9]{1,2})? *$'";
export const ISO_PATTERN = "'^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}[-+:.0-9 A-Z]*)?$'";

/** Standard SQL, which engines amend. */
export const STANDARD = {
  quote: (identifier: string): string => `"${identifier.replaceAll('"', '""')}"`,
  double: (value: string): string => `CAST(${value} AS DOUBLE)`,
  notNan: (value: string): string => `NULLIF(${value}, CAST('NaN' AS DOUBLE PRECISION))`,
  deviation: (value: string): string => `STDDEV_POP(${value})`,
  text: (value: string): string => `CAST(${value} AS VARCHAR)`,
  remainder: (integer: string, divisor: number): string => `MOD(${integer}, ${divisor})`,
  dateIn: (instant: string, zone: string): string => `CAST(${instant} AT TIME ZONE '${zone}' AS DATE)`,
  timeLiteral: (text: string, type: TimeType): string =>
    ({
      date: `DATE '${text.slice(0, 10)}'`,
      wall: `TIMESTAMP '${text}'`,
      instant: `CAST('${text}+00:00' AS TIMESTAMPTZ)`,
    })[type],
  timestamp: "wall",
} satisfies Partial<Dialect>;
