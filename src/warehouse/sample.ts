import { sortBy } from "es-toolkit";
import { HOUR } from "../base/dates.ts";
import type { TableSettings } from "../config/diagnosis.ts";
import {
  type Clock,
  DATE_ORDERS,
  type DateOrder,
  dayOfNumber,
  type Encoding,
  encodingOfNumber,
  isoOffset,
  type Span,
  typedDateSeconds,
  within,
} from "./clock.ts";
import {
  type Family,
  familyOf,
  isCodeName,
  isIdName,
  isNumberType,
  isTimeName,
  isTimeType,
  plainName,
} from "./columns.ts";
import type { Dialect } from "./dialect.ts";
import type { Column, Engine } from "./engine.ts";
import { type Row, SelectList } from "./select.ts";
import { timeCandidates } from "./time-column.ts";

const SAMPLE_ROWS = 2000;
/** Only this many columns get the costly tests for dates in text, which keeps a wide table within engines' limits. */
const MAX_DETAILED = 24;
const MAX_COUNTED = 100;
/** A column may hold some junk, such as "n/a", and still be a number or a time. */
const MOSTLY = 0.8;

/** A measure is a quantity. A label is anything else that can be compared. Of `opaque` only nulls are counted. */
export type ColumnRole = "measure" | "label" | "time" | "opaque";

/** A column, and how to read its values. */
export interface ColumnReading extends Column {
  role: ColumnRole;
  /** SQL for the value, NULL when it is missing in any usual way. */
  value: string;
  clock?: Clock;
  /** It holds dates in a form that cannot be read, or that can be read in two ways. */
  unreadableTime?: "unknown_form" | "ambiguous";
  /** How many different values the sample has, and what share of its values that is. Absent if not counted. */
  distinct?: { count: number; share: number };
}

export interface Sample {
  readings: ColumnReading[];
  rows: number;
  /** The sample held every row. */
  whole: boolean;
}

export interface SamplePlan {
  from: string;
  columns: Column[];
  where?: string;
  timeColumn?: string;
  settings: Pick<TableSettings, "time_zone" | "date_order">;
  today: number;
}

export const lastMonthOf = (today: number): Span => ({ from: today - 31, through: today });

const QUANTITY = /(^|_)(per|total|sum|avg|count|revenue|amount|sales|value|cap|bytes|duration|elapsed|latency)(_|$)/;

/** Whether a number in a time's range is really a time. `trips_per_day` can be 20,000, and `day_revenue` 20,000,000. */
function isTimeNumber(encoding: Encoding, name: string, timely: boolean, daysAway: number): boolean {
  if (encoding === "epoch_days") return /^(day|dt|ds)$|date$|epoch/i.test(name);
  if (QUANTITY.test(plainName(name))) return false;
  // With nothing in its name, a number has to come remarkably close to the present.
  return timely || (daysAway < 500 && !isIdName(name));
}

/** A reading, and whether the column's values have the shape of a date typed with separators. */
type SampledColumn = ColumnReading & { typedDate?: boolean };

/**
 * Adds one column's aggregates to the select list, and returns a function that classifies the column from the result.
 */
function sampleColumn(
  column: Column,
  dialect: Dialect,
  select: SelectList,
  { timeColumn, settings, today }: SamplePlan,
  detailed: boolean,
): (row: Row | undefined) => SampledColumn {
  const quoted = dialect.quote(column.name);
  const declared = familyOf(column.type, dialect.timestamp);
  const family: Family = dialect.loose && !isNumberType(declared) && declared !== "boolean" ? "text" : declared;
  const plain = { ...column, value: quoted };
  if (isTimeType(family)) return () => ({ ...plain, role: "time", clock: { value: quoted, encoding: family } });
  if (family === "boolean" || family === "other")
    return () => ({ ...plain, role: isComparable(column) ? "label" : "opaque" });

  const isText = family === "text";
  const text = `NULLIF(${quoted}, '')`;
  const cast = family === "integer" ? dialect.double(quoted) : dialect.notNan(dialect.double(quoted));
  const number = isText || dialect.loose ? dialect.parseNumber(quoted) : cast;
  const timely = column.name === timeColumn || isTimeName(column.name) || isTimeType(declared);
  // The geometric mean is hardly moved by an occasional 99991231.
  const magnitude = select.add(`AVG(CASE WHEN ${number} > 0 AND ${number} < 1e100 THEN LN(${number}) END)`);
  const shareOf = (condition: string): ReturnType<SelectList["add"]> | undefined =>
    isText
      ? // Trino and Redshift round the average of a DECIMAL to its own scale.
        select.add(`AVG(${dialect.double(`CASE WHEN ${text} IS NULL THEN NULL WHEN ${condition} THEN 1 ELSE 0 END`)})`)
      : undefined;
  const [iso, numeric] = [shareOf(dialect.isIso(quoted)), shareOf(`${number} IS NOT NULL`)];
  const separated = ["/", ".", "-"].map((mark) => `${quoted} LIKE '_%${mark}_%${mark}_%'`).join(" OR ");
  const typed = detailed
    ? shareOf(`(${separated}) AND SUBSTRING(${quoted}, 1, 1) BETWEEN '0' AND '9' AND LENGTH(${quoted}) < 25`)
    : undefined;
  const offsets =
    isText && timely && detailed
      ? ["MIN", "MAX"].map((extreme) => select.add(`${extreme}(${isoOffset(quoted, dialect)})`))
      : [];

  return (row) => {
    const reading = { ...plain, value: isText ? text : quoted };
    if ((iso?.(row) ?? 0) >= MOSTLY) {
      const [low = null, high = null] = offsets.map((offset) => offset(row));
      // One offset, give or take summer time, is the owners' own clock, unless they have named another.
      const convert = low !== null && high !== null && (settings.time_zone !== undefined || high - low > HOUR);
      return { ...reading, role: "time", clock: { value: quoted, encoding: convert ? "iso_offset" : "iso" } };
    }
    if (numeric && (numeric(row) ?? 0) < MOSTLY) {
      const datelike = /date|timestamp|_at$|_ts$/i.test(column.name) || isTimeType(declared);
      const unreadableTime = timely && datelike && numeric(row) !== null ? "unknown_form" : undefined;
      return { ...reading, role: "label", unreadableTime, typedDate: (typed?.(row) ?? 0) >= MOSTLY };
    }
    const typical = Math.exp(magnitude(row) ?? 0);
    const encoding = encodingOfNumber(typical);
    if (encoding && isTimeNumber(encoding, column.name, timely, Math.abs(dayOfNumber(typical, encoding) - today))) {
      const bare = !isText || (dialect.loose && declared !== "text");
      return { ...reading, role: "time", clock: { value: bare ? quoted : number, encoding } };
    }
    return isCodeName(column.name) ? { ...reading, role: "label" } : { ...reading, role: "measure", value: number };
  };
}

function isComparable({ type }: Column): boolean {
  return familyOf(type) !== "other" || /^(uuid|enum|$)/i.test(type);
}

/** The orders of day, month and year that best fit a column's values in some rows. All do if it has no values there. */
async function readDateOrders(
  engine: Engine,
  from: string,
  where: string | undefined,
  value: string,
): Promise<DateOrder[]> {
  const select = new SelectList();
  const all = select.add("COUNT(v)");
  const counts = DATE_ORDERS.map((order) => select.add(`COUNT(${typedDateSeconds("v", order, engine.dialect)})`));
  const values = `SELECT DISTINCT SUBSTRING(${value}, 1, 10) AS v FROM ${from}${where ? ` WHERE ${where}` : ""}`;
  const [row] = await engine.query(`SELECT ${select} FROM (${values}) s`);
  const fits = counts.map((count) => count(row) ?? 0);
  const best = Math.max(...fits);
  return best < MOSTLY * (all(row) ?? 0) ? [] : DATE_ORDERS.filter((_, n) => fits[n] === best);
}

/**
 * Finds the order in which a column's dates are typed. The first rows may all fit two, so it asks the last month's rows,
 * if `dating` can pick those out, and then the whole column.
 */
async function readTypedDate(
  engine: Engine,
  { from, where, settings, today }: SamplePlan,
  reading: ColumnReading,
  dating: Clock | undefined,
): Promise<ColumnReading> {
  const { dialect } = engine;
  const value = dialect.quote(reading.name);
  const recent = !where && dating && within(dating, dialect, settings.time_zone, lastMonthOf(today));
  let best = await readDateOrders(engine, from, recent || where, reading.value);
  if (recent && best.length > 1) best = await readDateOrders(engine, from, where, reading.value);
  if (best.length === 0 || best.length === DATE_ORDERS.length) return reading;
  const encoding: DateOrder | undefined = best.length === 1 ? best[0] : settings.date_order;
  if (!encoding) return { ...reading, unreadableTime: "ambiguous" };
  return { ...reading, role: "time", clock: { value, encoding }, unreadableTime: undefined };
}

/** Reads a sample, to learn how each column stores its values. Only aggregates come back. */
export async function sampleTable(engine: Engine, plan: SamplePlan): Promise<Sample> {
  const { dialect } = engine;
  const select = new SelectList();
  const rows = select.add("COUNT(*)");
  const isTimely = ({ name, type }: Column): boolean =>
    name === plan.timeColumn || isTimeName(name) || isTimeType(familyOf(type));
  const texts = plan.columns.filter((column) => !isTimely(column) && familyOf(column.type) === "text");
  const detailed = new Set([...plan.columns.filter(isTimely), ...texts].slice(0, MAX_DETAILED));
  const readers = plan.columns.map((column) =>
    sampleColumn(column, dialect, select, plan, detailed.has(column) || column.name === plan.timeColumn),
  );
  const isContinuous = ({ name, type }: Column): boolean => familyOf(type) === "float" && !isCodeName(name);
  const countsOf = (value: string): string[] => [
    dialect.countDistinct?.(value) ?? `COUNT(DISTINCT ${value})`,
    `COUNT(${value})`,
  ];
  const counted = new Map(
    sortBy(plan.columns.filter(isComparable), [(column) => Number(isContinuous(column))])
      .slice(0, MAX_COUNTED)
      .map(({ name }) => [name, countsOf(dialect.quote(name)).map((count) => select.add(count))]),
  );
  const names = plan.columns.map(({ name }) => dialect.quote(name)).join(", ") || "1 AS one";
  const where = plan.where ? ` WHERE ${plan.where}` : "";
  const [row] = await engine.query(
    `SELECT ${select} FROM (SELECT ${names} FROM ${plan.from}${where} LIMIT ${SAMPLE_ROWS}) vigil_sample`,
  );

  const readings: ColumnReading[] = [];
  const sampled = readers.map((read) => read(row));
  const dating = sampled.find(({ name, clock }) => clock && name === plan.timeColumn) ?? timeCandidates(sampled)[0];
  for (const { typedDate, ...reading } of sampled) {
    const [count, all] = (counted.get(reading.name) ?? []).map((cell) => cell(row) ?? 0);
    if (count !== undefined) reading.distinct = { count, share: count / (all || 1) };
    readings.push(typedDate ? await readTypedDate(engine, plan, reading, dating?.clock) : reading);
  }
  const count = rows(row) ?? 0;
  return { readings, rows: count, whole: !plan.where && count < SAMPLE_ROWS };
}
