import type { SqlDialect } from "./query.ts";
import { keywordAt, type Range, type Token } from "./tokens.ts";

export interface TableName extends Range {
  parts: string[];
}

/** Reads a dotted name. BigQuery's projects may have bare hyphens, and Snowflake's `db..table` has an empty part. */
export function readTableName(tokens: Token[], start: number, dialect: SqlDialect): TableName | undefined {
  const first = tokens[start];
  if (!first || first.kind === "symbol") return undefined;
  const parts = [first.value];
  let end = start + 1;
  for (let token = tokens[end]; token; token = tokens[++end]) {
    const followsDot = keywordAt(tokens, end - 1) === "." && token.kind !== "symbol";
    if (keywordAt(tokens, end) === ".") parts.push("");
    else if (followsDot || isHyphenated(tokens, end, dialect)) parts[parts.length - 1] += token.value;
    else break;
  }
  return { start, end, parts: dialect === "bigquery" ? parts.flatMap((part) => part.split(".")) : parts };
}

/** The dotted name that the token at `index` is part of. */
export function tableNameAround(tokens: Token[], index: number, dialect: SqlDialect): TableName | undefined {
  let start = index;
  const isDot = (position: number): boolean => keywordAt(tokens, position) === ".";
  while (start > 0 && (isDot(start - 1) || isDot(start) || isHyphenated(tokens, start, dialect))) start--;
  return readTableName(tokens, start, dialect);
}

/** Whether a token continues the part that the token before it belongs to. */
function isHyphenated(tokens: Token[], index: number, dialect: SqlDialect): boolean {
  const isPiece = (token: Token | undefined): boolean =>
    token?.kind === "word" || token?.kind === "number" || token?.text === "-";
  return dialect === "bigquery" && !tokens[index]?.spaced && isPiece(tokens[index]) && isPiece(tokens[index - 1]);
}
