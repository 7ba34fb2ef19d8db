import { dateOf, dayOf } from "../base/dates.ts";
import { lexTrusted } from "./lexer.ts";
import type { Query, SqlDialect } from "./query.ts";
import { children, functionName, type Node, textOf } from "./syntax-tree.ts";
import { closingBracket, type Edit, keywordAt, type Token, topLevel } from "./tokens.ts";

type ClockType = "date" | "time" | "local" | "instant";

const CLOCK_KEYWORDS = new Map<string, ClockType>([
  ["current_date", "date"],
  ["current_time", "time"],
  ["current_timestamp", "instant"],
  ["current_datetime", "local"],
  ["localtime", "time"],
  ["localtimestamp", "local"],
  ["utc_date", "date"],
  ["utc_time", "time"],
  ["utc_timestamp", "local"],
]);

/** These read the clock only when called, and are ordinary column names otherwise. */
const CLOCK_FUNCTIONS = new Map<string, ClockType>([
  ...CLOCK_KEYWORDS,
  ["today", "date"],
  ["curdate", "date"],
  ["curtime", "time"],
  ["now", "instant"],
  ["getdate", "instant"],
  ["sysdate", "local"],
  ["systimestamp", "instant"],
  ["clock_timestamp", "instant"],
  ["statement_timestamp", "instant"],
  ["transaction_timestamp", "instant"],
  ["get_current_timestamp", "instant"],
  ["current_localtimestamp", "local"],
]);

const TYPE_NAMES: Record<Exclude<SqlDialect, "sqlite">, Record<"local" | "instant", string>> = {
  postgres: { local: "TIMESTAMP", instant: "TIMESTAMPTZ" },
  duckdb: { local: "TIMESTAMP", instant: "TIMESTAMPTZ" },
  mysql: { local: "DATETIME", instant: "DATETIME" },
  snowflake: { local: "TIMESTAMP_NTZ", instant: "TIMESTAMP_LTZ" },
  bigquery: { local: "DATETIME", instant: "TIMESTAMP" },
  redshift: { local: "TIMESTAMP", instant: "TIMESTAMPTZ" },
  trino: { local: "TIMESTAMP", instant: "TIMESTAMP WITH TIME ZONE" },
  databricks: { local: "TIMESTAMP_NTZ", instant: "TIMESTAMP" },
};

/** Functions that use the current time when they are given exactly this many arguments. */
const IMPLICIT_CLOCK = new Map<string, number>([
  ...["date", "time", "datetime", "julianday", "unixepoch", "unix_timestamp"].map((name) => [name, 0] as const),
  ["strftime", 1],
  ["age", 1],
]);
const SQLITE_DATE_FUNCTIONS = /^(?:date|time|datetime|julianday|unixepoch|strftime|timediff)$/;

/** Postgres reads these strings as dates, so many days from today. */
const RELATIVE_DAYS = new Map([
  ["yesterday", -1],
  ["today", 0],
  ["tomorrow", 1],
]);

/** Whether this node itself reads the clock, whatever its children do. */
export function isClock(node: Node): boolean {
  if (node.type === "column") return !node.fields.table && CLOCK_KEYWORDS.has(textOf(node, "name").toLowerCase());
  const name = functionName(node);
  const inputs = children(node, "args", "this");
  if (CLOCK_FUNCTIONS.has(name) || IMPLICIT_CLOCK.get(name) === inputs.length) return true;
  const isRelative = (literal: Node): boolean => /^(?:now|today|yesterday|tomorrow)$/i.test(textOf(literal, "value"));
  if (name === "literal") return node.fields.literal_type !== "string" && isRelative(node);
  return (name === "cast" || SQLITE_DATE_FUNCTIONS.test(name)) && inputs.some(isRelative);
}

/** Edits that replace every reading of the clock by `now`, which is "YYYY-MM-DD HH:MM:SS". */
export function clockEdits({ dialect, syntax: { tokens } }: Query, now: string): Edit[] {
  if (!/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(now)) throw new Error("The time to bind must be YYYY-MM-DD HH:MM:SS");
  const edit = (start: number, end: number, sql: string): Edit => ({ start, end, tokens: lexTrusted(sql, dialect) });

  return tokens.flatMap((token, index): Edit[] => {
    if (token.kind === "string") {
      const value =
        (dialect === "postgres" || dialect === "redshift") && isCastToDate(tokens, index)
          ? relativeTime(token.value, now)
          : undefined;
      return value ? [edit(index, index + 1, `'${value}'`)] : [];
    }
    if (token.kind !== "word" || /^(?:\.|as)$/.test(keywordAt(tokens, index - 1))) return [];
    const name = keywordAt(tokens, index);
    const isCall = keywordAt(tokens, index + 1) === "(";
    // Redshift's SYSDATE takes no brackets, and neither it nor GETDATE() has a zone.
    const isRedshifts = dialect === "redshift" && name === (isCall ? "getdate" : "sysdate");
    const type = isRedshifts ? "local" : (isCall ? CLOCK_FUNCTIONS : CLOCK_KEYWORDS).get(name);
    if (type) {
      const end = isCall ? closingBracket(tokens, index + 1) + 1 : index + 1;
      return [
        edit(index, end, timeLiteral(dialect === "mysql" && name === "localtime" ? "local" : type, now, dialect)),
      ];
    }
    if (!isCall || !(IMPLICIT_CLOCK.has(name) || SQLITE_DATE_FUNCTIONS.test(name))) return [];

    const close = closingBracket(tokens, index + 1);
    const inside = [...topLevel(tokens, { start: index + 2, end: close })];
    const count = inside.length === 0 ? 0 : 1 + inside.filter((at) => keywordAt(tokens, at) === ",").length;
    if (IMPLICIT_CLOCK.get(name) !== count) {
      const nows = inside.filter((at) => tokens[at]?.kind === "string" && tokens[at].value.toLowerCase() === "now");
      return dialect === "sqlite" ? nows.map((at) => edit(at, at + 1, `'${now}'`)) : [];
    }
    if (name === "age") return [edit(index, index + 2, `age(${timeLiteral("date", now, dialect)},`)];
    return [edit(close, close + 1, `${count > 0 ? "," : ""} '${now}')`)];
  });
}

function timeLiteral(type: ClockType, now: string, dialect: SqlDialect): string {
  const value = type === "date" ? now.slice(0, 10) : type === "time" ? now.slice(11) : now;
  if (dialect === "sqlite") return `'${value}'`;
  return `CAST('${value}' AS ${type === "date" || type === "time" ? type.toUpperCase() : TYPE_NAMES[dialect][type]})`;
}

function isCastToDate(tokens: Token[], index: number): boolean {
  const isType = (at: number): boolean => /^(?:date|timestamp|timestamptz|zone)$/.test(keywordAt(tokens, at));
  const next = keywordAt(tokens, index + 1);
  return isType(index - 1) || (next === "as" && isType(index + 2)) || (next === ":" && isType(index + 3));
}

function relativeTime(word: string, now: string): string | undefined {
  const days = RELATIVE_DAYS.get(word.toLowerCase());
  if (days !== undefined) return dateOf(dayOf(now.slice(0, 10)) + days);
  return word.toLowerCase() === "now" ? now : undefined;
}
