import { DAY } from "../../base/dates.ts";
import { familyOf, plainName, timeRoleOf } from "../columns.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import type { Column, Engine, Layout, TableName } from "../engine.ts";

// What Trino and Athena share. Athena's engine is Trino.

const { double, quote } = STANDARD;
/** The cast is for CHAR, which can be neither matched nor cast to a number. */
const matches = (text: string, pattern: string): string => `REGEXP_LIKE(${STANDARD.text(text)}, ${pattern})`;

export const dialect: Dialect = {
  ...STANDARD,
  notNan: (value) => `IF(IS_NAN(${value}), NULL, ${value})`,
  parseNumber: (text) =>
    `CASE WHEN ${matches(text, NUMBER_PATTERN)} THEN TRY_CAST(${STANDARD.text(text)} AS DOUBLE) END`,
  isIso: (text) => matches(text, ISO_PATTERN),
  seconds: (value, type) =>
    ({
      date: `(${double(`DATE_DIFF('day', DATE '1970-01-01', ${value})`)} * ${DAY})`,
      wall: double(`DATE_DIFF('second', TIMESTAMP '1970-01-01 00:00:00', ${value})`),
      instant: `TO_UNIXTIME(${value})`,
    })[type],
  timeLiteral: (text, type) => (type === "instant" ? `TIMESTAMP '${text} UTC'` : STANDARD.timeLiteral(text, type)),
  hash: (text) => `BITWISE_AND(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(${text}))), 16777215)`,
  // Each COUNT(DISTINCT) can take a stage of its own, and a query may have only so many stages.
  countDistinct: (value) => `CARDINALITY(ARRAY_DISTINCT(ARRAY_AGG(${value}) FILTER (WHERE ${value} IS NOT NULL)))`,
};

/** A partition for a month or a year would put all of its rows on one day, and a birth date does not date a row. */
function holdsDays({ name, type }: Column): boolean {
  const words = plainName(name).split("_");
  if (timeRoleOf(name) === "attribute" || words.some((word) => /^(week|month|quarter|year)$/.test(word))) return false;
  return familyOf(type) === "date" || words.some((word) => /^(dt|ds|date|day)$/.test(word));
}

/** Trino keeps every name in lower case. Only an exact match spares it from listing all of a catalog's tables. */
export async function describeTable(query: Engine["query"], name: TableName): Promise<Layout | undefined> {
  const path = [name.database, name.schema, name.table].map((part = "") => part.toLowerCase());
  const [catalog = "", schema = "", table = ""] = path;
  const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;
  const rows = (await query(`SELECT column_name, data_type, extra_info FROM ${quote(catalog)}.information_schema.columns
    WHERE table_schema = ${literal(schema)} AND table_name = ${literal(table)} ORDER BY ordinal_position`)) as string[][];
  const columns = rows.map(([name = "", type = ""]) => ({ name, type }));
  const partition = columns.find((column, n) => rows[n]?.[2] === "partition key" && holdsDays(column));
  return columns.length > 0 ? { path, columns, partition } : undefined;
}
