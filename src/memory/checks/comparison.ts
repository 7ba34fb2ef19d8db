import type { Dialect } from "../../warehouse/dialect.ts";
import type { Check } from "./model.ts";

// The warehouse makes the comparison, so the answer itself never reaches Vigil.

export type Expectation = Pick<Check, "expect" | "tolerance" | "tolerancePercent">;

/** The answers that pass, both ends included. */
export interface Range {
  low: number;
  high: number;
}

/** The name of the one column of the query that is compared. */
export const ANSWER = "answer";

/** Engines add in parallel, so the last digits of a sum differ between runs. The cap keeps every count exact. */
const ROUNDING = { relative: 1e-9, most: 0.25 };

/** An engine may refuse a literal beyond these, and that would fail the other comparisons in its statement too. */
const MAGNITUDE = { least: 1e-99, most: 1e99 };

/** Of two tolerances, the wider applies. True is 1 and false is 0, as SQLite and MySQL have them. */
export function rangeOf({ expect, tolerance, tolerancePercent }: Expectation): Range {
  const centre = Number(expect);
  const margin = Math.max(tolerance, (Math.abs(centre) * tolerancePercent) / 100);
  const rounding = Math.min((Math.abs(centre) + margin) * ROUNDING.relative, ROUNDING.most);
  return { low: centre - margin - rounding, high: centre + margin + rounding };
}

function literal(value: number, dialect: Dialect): string {
  const size = Math.abs(value) < MAGNITUDE.least ? 0 : Math.min(Math.abs(value), MAGNITUDE.most);
  return dialect.double((Math.sign(value) * size).toExponential());
}

/**
 * A query that runs `query` once, and gives one row with a 1 or a 0 for each range. Anything but one row with a number
 * or a boolean is in no range. The answer goes through text, because a direct cast is an error for some types, and on
 * SQLite and MySQL turns any word into 0. Cutting that text at 32 characters drops only decimals that a double lacks.
 */
export function comparisonSql(query: string, ranges: Range[], dialect: Dialect): string {
  const verdicts = ranges.map(({ low, high }, at) => {
    const within = `answer_number BETWEEN ${literal(low, dialect)} AND ${literal(high, dialect)}`;
    return `CASE WHEN answer_rows = 1 AND ${within} THEN 1 ELSE 0 END AS r${at}`;
  });
  const answer = dialect.quote(ANSWER);
  return `SELECT ${verdicts.join(", ")} FROM (
    SELECT answer_rows,
      CASE answer_text WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE ${dialect.parseNumber("answer_text")} END AS answer_number
    FROM (
      SELECT COUNT(*) AS answer_rows, MAX(SUBSTRING(${dialect.text(answer)}, 1, 32)) AS answer_text
      FROM (SELECT ${answer} FROM (${query}) checked LIMIT 2) first_rows
    ) counted
  ) parsed`;
}
