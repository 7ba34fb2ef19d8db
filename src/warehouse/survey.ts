import { HOUR } from "../base/dates.ts";
import { type Clock, dayOfNumber, type Encoding, encodingOfNumber, isoOffset } from "./clock.ts";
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
import type { Column, Engine, Row } from "./engine.ts";
import { SelectList } from "./select.ts";

const SAMPLE_ROWS = 2000;
/** Columns beyond these many get the cheap questions only, which keeps a wide table within engines' limits. */
const MAX_DETAILED = 24;
/** A column may hold some junk, such as "n/a", and still be a number or a time. */
const MOSTLY = 0.8;

/** A measure is a quantity. A label is anything else that can be compared. Of `opaque` only nulls are counted. */
export type ColumnRole = "measure" | "label" | "time" | "opaque";

/** A column, and how its owners mean it to be read. */
export interface Reading extends Column {
  role: ColumnRole;
  /** SQL for the value, NULL when it is missing in any usual way. */
  value: string;
  clock?: Clock;
  /** It looks like a time by its name and contents, in a form that cannot be read. */
  unreadableTime: boolean;
  /** The share of sampled values that differ, for a column named as an identifier. */
  distinct: number;
  /** How many different values the sample has, if they were counted. */
  kinds?: number;
}

export interface Survey {
  readings: Reading[];
  rows: number;
  /** The sample held every row. */
  whole: boolean;
}

export interface SurveyPlan {
  from: string;
  columns: Column[];
  where?: string;
  timeColumn?: string;
  zone?: string;
  today: number;
}

/** Asks what one column needs asking, and returns the way to read the answers. */
function ask(
  column: Column,
  dialect: Dialect,
  select: SelectList,
  { timeColumn, zone, today }: SurveyPlan,
  detailed: boolean,
): (row: Row | undefined) => Reading {
  const quoted = dialect.quote(column.name);
  const declared = familyOf(column.type, dialect.timestamp);
  const family: Family = dialect.loose && !isNumberType(declared) && declared !== "boolean" ? "text" : declared;
  const plain = { ...column, value: quoted, unreadableTime: false, distinct: 0 };
  if (isTimeType(family)) return () => ({ ...plain, role: "time", clock: { value: quoted, encoding: family } });
  const comparable = family !== "other" || /^(uuid|enum)/i.test(column.type);
  const distinct =
    comparable && detailed && isIdName(column.name)
      ? select.add(`${dialect.double(`COUNT(DISTINCT ${quoted})`)} / NULLIF(COUNT(${quoted}), 0)`)
      : undefined;
  if (family === "boolean" || family === "other") {
    return (row) => ({ ...plain, role: comparable ? "label" : "opaque", distinct: distinct?.(row) ?? 0 });
  }

  const isText = family === "text";
  const text = `NULLIF(${quoted}, '')`;
  const cast = family === "integer" ? dialect.double(quoted) : dialect.notNan(dialect.double(quoted));
  const number = isText || dialect.loose ? dialect.parseNumber(quoted) : cast;
  const timely = column.name === timeColumn || isTimeName(column.name) || isTimeType(declared);
  // The geometric mean shrugs off the odd 99991231.
  const magnitude = select.add(`AVG(CASE WHEN ${number} > 0 THEN LN(${number}) END)`);
  const shape = isText
    ? select.add(
        `AVG(CASE WHEN ${text} IS NULL THEN NULL WHEN ${dialect.isIso(quoted)} THEN 1.0 WHEN ${number} IS NOT NULL THEN -1.0 ELSE 0.0 END)`,
      )
    : undefined;
  const offsets =
    isText && timely && detailed
      ? ["MIN", "MAX"].map((extreme) => select.add(`${extreme}(${isoOffset(quoted, dialect)})`))
      : [];

  return (row) => {
    const reading = { ...plain, value: isText ? text : quoted, distinct: distinct?.(row) ?? 0 };
    const looks = shape ? shape(row) : -1;
    if (looks !== null && looks >= MOSTLY) {
      const [low = null, high = null] = offsets.map((offset) => offset(row));
      // One offset, give or take summer time, is the owners' own clock, unless they have named another.
      const convert = low !== null && high !== null && (zone !== undefined || high - low > HOUR);
      return { ...reading, role: "time", clock: { value: quoted, encoding: convert ? "iso_offset" : "iso" } };
    }
    if (looks === null || looks > -MOSTLY) {
      const datelike = /date|timestamp|_at$|_ts$/i.test(column.name) || isTimeType(declared);
      return { ...reading, role: "label", unreadableTime: timely && datelike && looks !== null };
    }
    const typical = Math.exp(magnitude(row) ?? 0);
    const encoding = encodingOfNumber(typical);
    if (encoding && tellsTime(encoding, column.name, timely, Math.abs(dayOfNumber(typical, encoding) - today))) {
      const bare = !isText || (dialect.loose && declared !== "text");
      return { ...reading, role: "time", clock: { value: bare ? quoted : number, encoding } };
    }
    return isCodeName(column.name) ? { ...reading, role: "label" } : { ...reading, role: "measure", value: number };
  };
}

const QUANTITY = /(^|_)(per|total|sum|avg|count|revenue|amount|sales|value|cap|bytes|duration|elapsed|latency)(_|$)/;

/** Quantities pass for times too easily: `trips_per_day` can be 20,000, and `day_revenue` 20,000,000. */
function tellsTime(encoding: Encoding, name: string, timely: boolean, daysAway: number): boolean {
  if (encoding === "epoch_days") return /^(day|dt|ds)$|date$|epoch/i.test(name);
  if (QUANTITY.test(plainName(name))) return false;
  // With nothing in its name, a number has to come remarkably close to the present.
  return timely || (daysAway < 500 && !isIdName(name));
}

/** One query over a sample, to learn how each column stores its values. Only aggregates come back. */
export async function survey(engine: Engine, plan: SurveyPlan): Promise<Survey> {
  const { dialect } = engine;
  const select = new SelectList();
  const rows = select.add("COUNT(*)");
  const detailed = new Set(
    plan.columns
      .filter(({ name, type }) => isIdName(name) || isTimeName(name) || isTimeType(familyOf(type)))
      .slice(0, MAX_DETAILED),
  );
  const readers = plan.columns.map((column) =>
    ask(column, dialect, select, plan, detailed.has(column) || column.name === plan.timeColumn),
  );
  const mayLabel = ({ name, type }: Column): boolean =>
    ["text", "boolean"].includes(familyOf(type)) || (isCodeName(name) && isNumberType(familyOf(type)));
  const kinds = new Map(
    plan.columns
      .filter(mayLabel)
      .slice(0, MAX_DETAILED)
      .map(({ name }) => [name, select.add(`COUNT(DISTINCT ${dialect.quote(name)})`)]),
  );
  const names = plan.columns.map(({ name }) => dialect.quote(name)).join(", ") || "1 AS one";
  const where = plan.where ? ` WHERE ${plan.where}` : "";
  const [row] = await engine.query(
    `SELECT ${select} FROM (SELECT ${names} FROM ${plan.from}${where} LIMIT ${SAMPLE_ROWS}) s`,
  );
  const count = rows(row) ?? 0;
  const readings = readers
    .map((read) => read(row))
    .map((reading) => ({ ...reading, kinds: kinds.get(reading.name)?.(row) ?? undefined }));
  return { readings, rows: count, whole: !plan.where && count < SAMPLE_ROWS };
}
