import { range } from "es-toolkit";
import { DAY, DAY_MS, dateOf, instantOf, offsetAt } from "../base/dates.ts";
import type { Dialect, TimeType } from "./dialect.ts";

// Builds the SQL that reads a time column, however it is stored. "Wall" time is the local time in the table's own zone.

/** Numeric encodings of time: the range by which each is recognised, and how many of its units make a second. */
const COUNTERS = {
  epoch_days: { low: 1e4, high: 4e4, perSecond: 1 / DAY, zero: 0 },
  julian: { low: 2.4e6, high: 2.5e6, perSecond: 1 / DAY, zero: 2_440_587.5 },
  epoch_s: { low: 3e8, high: 4.2e9, perSecond: 1, zero: 0 },
  epoch_ms: { low: 3e11, high: 4.2e12, perSecond: 1e3, zero: 0 },
  epoch_us: { low: 3e14, high: 4.2e15, perSecond: 1e6, zero: 0 },
  epoch_ns: { low: 3e17, high: 4.2e18, perSecond: 1e9, zero: 0 },
};

/** `iso` is read as written; `iso_offset` as an instant, by the offset that each text ends with. */
export type Encoding = TimeType | "iso" | "iso_offset" | DateOrder | NumberEncoding;
/** Text such as 14/03/2026, 3.14.2026 or 2026/03/14. It is read as a whole day. */
export const DATE_ORDERS = ["day_first", "month_first", "year_first"] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];
const isDateOrder = (encoding: Encoding): encoding is DateOrder => DATE_ORDERS.includes(encoding as DateOrder);
type NumberEncoding = "yyyymmdd" | keyof typeof COUNTERS;

export function encodingOfNumber(typical: number): NumberEncoding | undefined {
  if (typical >= 19_000_101 && typical <= 21_001_231) return "yyyymmdd";
  return (Object.keys(COUNTERS) as (keyof typeof COUNTERS)[]).find(
    (name) => typical >= COUNTERS[name].low && typical < COUNTERS[name].high,
  );
}

/** Roughly which day a number stands for. */
export function dayOfNumber(typical: number, encoding: NumberEncoding): number {
  if (encoding === "yyyymmdd") return (typical / 10_000 - 1969.5) * 365.25;
  const { perSecond, zero } = COUNTERS[encoding];
  return (typical - zero) / perSecond / DAY;
}

/** How to read a time column. `value` is the bare column wherever possible, so that bounds can use its index. */
export interface Clock {
  value: string;
  encoding: Encoding;
}

/** A range of days, counted from 1970-01-01. Both ends are included. */
export interface Span {
  from: number;
  through: number;
}

/**
 * SQL for a date's seconds since 1970, valid from 1901 to 2099. A cast would fail the whole query on one "0000-00-00".
 */
function civilSeconds(year: string, month: string, day: string): string {
  const leap = `FLOOR(7 * (${year} + FLOOR((${month} + 9) / 12)) / 4)`;
  return `(367 * ${year} - ${leap} + FLOOR(275 * ${month} / 9) + ${day} - 719574) * ${DAY}`;
}

function isoSeconds(text: string, dialect: Dialect): string {
  if (dialect.isoSeconds) return dialect.isoSeconds(text);
  const part = (at: number, length = 2): string => dialect.double(`SUBSTRING(${text}, ${at}, ${length})`);
  const time = `CASE WHEN LENGTH(${text}) > 10 THEN ${part(12)} * 3600 + ${part(15)} * 60 ELSE 0 END`;
  return `CASE WHEN ${dialect.isIso(text)} THEN ${civilSeconds(part(1, 4), part(6), part(9))} + ${time} END`;
}

/** SQL for the seconds at the start of a date typed in some order. NULL if the text is no such date. */
export function typedDateSeconds(text: string, order: DateOrder, dialect: Dialect): string {
  const isSeparator = (at: string): string => `SUBSTRING(${text}, ${at}, 1) IN ('/', '.', '-')`;
  const field = (at: string, length: string): string => dialect.parseNumber(`SUBSTRING(${text}, ${at}, ${length})`);
  const first = order === "year_first" ? "4" : `CASE WHEN ${isSeparator("2")} THEN 1 ELSE 2 END`;
  const second = `CASE WHEN ${isSeparator(`${first} + 3`)} THEN 1 ELSE 2 END`;
  const [a, b] = [field("1", first), field(`${first} + 2`, second)];
  const c = field(`${first} + ${second} + 3`, order === "year_first" ? "2" : "4");
  const [year, month, day] = ({ day_first: [c, b, a], month_first: [c, a, b], year_first: [a, b, c] } as const)[order];
  const isDate = `${isSeparator(`${first} + 1`)} AND ${year} BETWEEN 1901 AND 2099 AND ${month} BETWEEN 1 AND 12 AND ${day} BETWEEN 1 AND 31`;
  return `CASE WHEN ${isDate} THEN ${civilSeconds(year, month, day)} END`;
}

/** Seconds ahead of UTC that an ISO text ends with. NULL if it names no zone. */
export function isoOffset(text: string, dialect: Dialect): string {
  const digits = (back: number): string => dialect.parseNumber(`SUBSTRING(${text}, LENGTH(${text}) - ${back}, 2)`);
  const forms = {
    "__:__": `${digits(4)} * 3600 + ${digits(1)} * 60`,
    ____: `${digits(3)} * 3600 + ${digits(1)} * 60`,
    __: `${digits(1)} * 3600`,
  };
  const cases = Object.entries(forms).flatMap(([form, seconds]) =>
    ["+", "-"].map((sign) => `WHEN ${text} LIKE '%:%${sign}${form}' THEN 0 ${sign} (${seconds})`),
  );
  return `CASE WHEN ${text} LIKE '%:%Z' OR ${text} LIKE '%:%UTC' THEN 0 ${cases.join(" ")} END`;
}

/** SQL for how far a zone is ahead of UTC, over a span in which its clocks may change. */
function zoneOffset(seconds: string, zone: string | undefined, { from, through }: Span): string {
  let offset = offsetAt((through + 2) * DAY_MS, zone);
  if (zone === undefined) return "0";
  const cases: string[] = [];
  for (const day of range(through + 1, Math.max(from, through - 800) - 2, -1)) {
    const before = offsetAt(day * DAY_MS, zone);
    if (before === offset) continue;
    const change = range(day * DAY, (day + 1) * DAY + 1, 1800).find((at) => offsetAt(at * 1000, zone) === offset);
    cases.push(`WHEN ${seconds} >= ${change} THEN ${offset}`);
    offset = before;
  }
  return cases.length > 0 ? `CASE ${cases.join(" ")} ELSE ${offset} END` : `(${offset})`;
}

function isInstant(encoding: Encoding): boolean {
  return encoding === "instant" || (encoding.startsWith("epoch_") && encoding !== "epoch_days");
}

/** SQL for a row's time, as seconds since 1970 on the table's own clock. */
export function wallSeconds(
  { value, encoding }: Clock,
  dialect: Dialect,
  zone: string | undefined,
  span: Span,
): string {
  const inZone = (utc: string): string => (zone === undefined ? utc : `${utc} + ${zoneOffset(utc, zone, span)}`);
  if (encoding === "iso") return isoSeconds(value, dialect);
  if (isDateOrder(encoding)) return typedDateSeconds(value, encoding, dialect);
  if (encoding === "iso_offset") {
    const [written, offset] = [isoSeconds(value, dialect), isoOffset(value, dialect)];
    // A text that names no zone has no offset, and is wall time already.
    return `COALESCE(${inZone(`${written} - ${offset}`)}, ${written})`;
  }
  if (encoding === "date" || encoding === "wall") return dialect.seconds(value, encoding);
  if (encoding === "instant") return inZone(dialect.seconds(value, encoding));
  const number = dialect.double(value);
  if (encoding === "yyyymmdd") {
    const [year, months] = [`FLOOR(${number} / 10000)`, `FLOOR(${number} / 100)`];
    return civilSeconds(year, `(${months} - ${year} * 100)`, `(${number} - ${months} * 100)`);
  }
  const { perSecond, zero } = COUNTERS[encoding];
  // Half a second is added because a Julian day is not exact, and midnight must not fall on the day before.
  if (perSecond < 1) return `FLOOR((${number} - ${zero}) * ${DAY} + 0.5)`;
  return inZone(`${number} / ${perSecond}`);
}

function startOf(day: number, encoding: Encoding, dialect: Dialect, zone: string | undefined): string {
  const ms = isInstant(encoding) ? instantOf(day * DAY, zone) : day * DAY_MS;
  if (encoding === "iso" || encoding === "iso_offset") return `'${dateOf(day)}'`;
  if (isDateOrder(encoding)) return String(day * DAY);
  if (encoding === "yyyymmdd") return dateOf(day).replaceAll("-", "");
  if (encoding === "date" || encoding === "wall" || encoding === "instant") {
    return dialect.timeLiteral(new Date(ms).toISOString().slice(0, 19).replace("T", " "), encoding);
  }
  const { perSecond, zero } = COUNTERS[encoding];
  return String(perSecond < 1 ? day + zero : BigInt(ms / 1000) * BigInt(perSecond));
}

/** The SQL that bounds are compared with. Only a typed date has to be converted, because its text does not sort. */
function sortable({ value, encoding }: Clock, dialect: Dialect): string {
  return isDateOrder(encoding) ? typedDateSeconds(value, encoding, dialect) : value;
}

/** SQL that keeps a span's rows. The bounds are converted, never the column, so indexes and partitions apply. */
export function within(clock: Clock, dialect: Dialect, zone: string | undefined, span: Span): string {
  // Text sorts by the date as written, which an offset can move by up to two days.
  const margin = clock.encoding === "iso_offset" ? 2 : 0;
  const [from, until] = [span.from - margin, span.through + 1 + margin].map((day) =>
    startOf(day, clock.encoding, dialect, zone),
  );
  const value = sortable(clock, dialect);
  return `${value} >= ${from} AND ${value} < ${until}`;
}

/** SQL that leaves out the rows dated after a day. */
export function notAfter(clock: Clock, dialect: Dialect, zone: string | undefined, day: number): string {
  const value = sortable(clock, dialect);
  return `${value} < ${startOf(day + 1, clock.encoding, dialect, zone)} OR ${value} IS NULL`;
}

/** SQL that leaves out the rows dated before a day. Undefined for text or a number, which others may read in another way. */
export function notBefore(
  { value, encoding }: Clock,
  dialect: Dialect,
  zone: string | undefined,
  day: number,
): string | undefined {
  const isTime = encoding === "date" || encoding === "wall" || encoding === "instant";
  return isTime ? `${value} >= ${startOf(day, encoding, dialect, zone)}` : undefined;
}

/** SQL for a row's day, in the plainest form that the column allows, for a query that people read. */
export function readableDay(clock: Clock, dialect: Dialect, zone: string | undefined, span: Span): string {
  const { value, encoding } = clock;
  if (encoding === "date" || encoding === "yyyymmdd" || isDateOrder(encoding)) return value;
  if (encoding === "wall") return `CAST(${value} AS DATE)`;
  if (encoding === "instant") return dialect.dateIn(value, zone ?? "UTC");
  if (encoding === "iso" || encoding === "iso_offset") return `SUBSTRING(${value}, 1, 10)`;
  return `FLOOR((${wallSeconds(clock, dialect, zone, span)}) / ${DAY})`;
}

/** Whether a column can tell the time of day. */
export function hasHours({ encoding }: Clock): boolean {
  return !["date", "yyyymmdd", "epoch_days", ...DATE_ORDERS].includes(encoding);
}
