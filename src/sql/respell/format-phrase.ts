import type { Dialect } from "@polyglot-sql/sdk";
import { lex } from "../lexer.ts";
import { isRefusal, type SqlDialect } from "../query.ts";
import { print, type Token } from "../tokens.ts";
import { type Phrase, SUBQUERY } from "./phrases.ts";

export type Library = typeof import("@polyglot-sql/sdk");

/** What goes before a phrase of each clause to make a query of it. Any other is read as a select item. */
const FRAMES: Record<string, string> = {
  from: "SELECT 1 FROM",
  join: "SELECT 1 FROM",
  window: "SELECT 1 FROM t WINDOW",
  order: "SELECT 1 FROM t ORDER BY",
};

const UNIT_ALIASES: Record<string, string> = { DOW: "DAYOFWEEK", DOY: "DAYOFYEAR" };

/** What sqlglot respells and the library does not, on the platforms named or in all. */
const RESPELLINGS: [RegExp, (...match: string[]) => string, string[]?][] = [
  [/\b(?:INTERVAL |(?:DATE|TIME|TIMESTAMP)_?(?:TRUNC|DIFF|ADD)\()'[\w ]+'/gi, (text) => text.toUpperCase()],
  [
    /\bDATE_PART\('(\w+)'/gi,
    (_, unit = "") => `DATE_PART('${UNIT_ALIASES[unit.toUpperCase()] ?? unit.toUpperCase()}'`,
    ["snowflake"],
  ],
  [/\b(INTERVAL '\d+' \w+)S\b/g, (_, singular = "") => singular, ["duckdb"]],
  [/\bINTERVAL '(\d+) (\w+)'/g, (_, amount, unit) => `INTERVAL '${amount}' ${unit}`, ["databricks"]],
  [/\bCURRENT_TIMESTAMP\b(?!\()/gi, () => "CURRENT_TIMESTAMP()", ["databricks"]],
  [/\bTIMESTAMPADD\((\w+)/gi, (_, unit = "") => `DATE_ADD(${unit.toUpperCase()}`, ["databricks"]],
  [/\bCURRENT_TIMESTAMP\b(?!\()/gi, () => "GETDATE()", ["redshift"]],
  [/\bAS FLOAT\)/gi, () => "AS DOUBLE PRECISION)", ["redshift"]],
  [/\bLOG10\(/gi, () => "LOG(10, "],
  [/\bTO_VARCHAR\(/gi, () => "TO_CHAR(", ["snowflake"]],
  [/%Y-%m-%d/g, () => "%F", ["bigquery"]],
  [/%H:%M:%S/g, () => "%T", ["bigquery"]],
  [/\b(ROWS|RANGE) (\w+ PRECEDING)\)/gi, (_, kind, start) => `${kind} BETWEEN ${start} AND CURRENT ROW)`],
  // Nulls come last there unless the query says otherwise.
  [/ NULLS LAST\b/gi, () => "", ["duckdb"]],
  [/(?<! DESC) NULLS LAST\b/gi, () => "", ["snowflake"]],
];

/**
 * A phrase much as sqlglot would print it, by the parser's library, which is a port of sqlglot. A phrase that the
 * library cannot read stays as it is.
 */
export function formatPhrase(
  library: Library,
  { clause, tokens, subqueries }: Phrase,
  dialect: SqlDialect,
  platform: string,
): Token[] {
  const frame = `${FRAMES[clause] ?? "SELECT"} `;
  const named = (given: string): Dialect | undefined =>
    Object.values(library.Dialect).find((one) => one === (given === "postgres" ? "postgresql" : given));
  const name = named(platform) ?? (named(dialect) as Dialect);
  const [printed] = library.transpile(frame + print(tokens), name, name).sql ?? [];
  if (!printed?.startsWith(frame)) return tokens;
  const text = RESPELLINGS.reduce(
    (sql, [pattern, respell, dialects]) =>
      dialects?.includes(platform) === false ? sql : sql.replace(pattern, respell),
    printed.slice(frame.length),
  );
  const lexed = lex(text, dialect);
  const formatted = isRefusal(lexed)
    ? []
    : lexed.tokens.map((token) => (token.text === SUBQUERY.text ? SUBQUERY : token));
  const isWhole = formatted.length > 0 && formatted.filter((token) => token === SUBQUERY).length === subqueries.length;
  return isWhole ? formatted : tokens;
}
