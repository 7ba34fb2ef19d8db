import type { Dialect } from "@polyglot-sql/sdk";
import { LRUCache } from "lru-cache";
import { lex } from "./lexer.ts";
import { loadLibrary } from "./library.ts";
import { MAX_CHARACTERS, MAX_CTES, MAX_DEPTH, MAX_JOINS, refusalToParse, TOO_DEEP, TOO_LONG } from "./limits.ts";
import { isRefusal, type Query, type Refusal, type SqlDialect, UNPARSEABLE } from "./query.ts";
import { unwrapStatement } from "./statement.ts";
import {
  child,
  children,
  depthOf,
  descendants,
  isNode,
  isQueryNode,
  type Node,
  toTree,
  unbracketed,
} from "./syntax-tree.ts";
import { keywordAt, print, quoteName, type Token, topLevel } from "./tokens.ts";

export { isRefusal } from "./query.ts";

export interface Parser {
  /** Takes one query, bare or inside a CREATE or an INSERT. Never throws. `limits.ts` gives the limits. */
  parse(text: string, dialect: SqlDialect): Query | Refusal;
  /** The query as written, without comments or a semicolon, fit to be a subquery. */
  generate(query: Query): string;
}

type Library = typeof import("@polyglot-sql/sdk");

/**
 * Recall judges a memory each time that it serves it, and a branch's SQL is read at several steps. Sizes are in
 * characters, which take about 30 bytes each once parsed. Two versions of the longest SQL fit.
 */
const PARSED = new LRUCache<string, Query | Refusal>({
  maxSize: 2.1 * MAX_CHARACTERS,
  sizeCalculation: (_, key) => key.length,
  ttl: 10 * 60_000,
  ttlAutopurge: true,
});

let loading: Promise<Parser> | undefined;

/** The library takes about 100 ms and 50 MB to load, so it is loaded only when it is needed. */
export function loadParser(): Promise<Parser> {
  loading ??= loadLibrary().then((library) => ({
    parse(text, dialect) {
      if (text.length > MAX_CHARACTERS) return TOO_LONG;
      const key = `${dialect} ${text}`;
      const parsed = PARSED.get(key) ?? parse(library, text, dialect);
      PARSED.set(key, parsed);
      return parsed;
    },
    generate,
  }));
  return loading;
}

function parse(library: Library, text: string, dialect: SqlDialect): Query | Refusal {
  const lexed = lex(text, dialect);
  if (isRefusal(lexed)) return lexed;
  const refusal = refusalToParse(lexed.tokens);
  if (refusal) return refusal;
  const unwrapped = unwrapStatement(lexed.tokens, dialect);
  if (isRefusal(unwrapped)) return unwrapped;

  const { statement, target, tokens, outputNames } = unwrapped;
  const reparse = (edited: Token[]): Node | Refusal => parseTokens(library, edited, dialect);
  const tree = reparse(tokens);
  if (isRefusal(tree)) return tree;
  const syntax = { tokens, tree, outputNames, directives: lexed.directives, parse: reparse };
  return { dialect, statement, target, syntax };
}

function parseTokens(library: Library, tokens: Token[], dialect: SqlDialect): Node | Refusal {
  const refusal = refusalToParse(tokens);
  if (refusal) return refusal;
  const { text, tokenAt } = parserInput(tokens, dialect);
  try {
    const result = library.parse(text, (dialect === "postgres" ? "postgresql" : dialect) as Dialect);
    if (!result.success) return /E_GUARD|call stack/.test(result.error ?? "") ? TOO_DEEP : UNPARSEABLE;
    const statements = toTree(result.ast, tokenAt);
    const tree = Array.isArray(statements) && statements.length === 1 ? statements[0] : undefined;
    if (!isNode(tree)) return UNPARSEABLE;
    if (depthOf(tree) > MAX_DEPTH) return TOO_DEEP;
    for (const node of descendants(tree)) unbracketJoins(node);
    const nodes = descendants(tree);
    if (nodes.some((node) => /^(?:insert|update|delete|merge)$/.test(node.type))) {
      return { code: "writes", why: "it changes a table" };
    }
    if (nodes.flatMap((node) => children(node, "ctes")).length > MAX_CTES) return TOO_LONG;
    if (nodes.some((node) => children(node, "joins").length > MAX_JOINS)) return TOO_LONG;
    // The input has no comments, so the library has misread whatever it took for one.
    if (nodes.some((node) => Object.keys(node.fields).some((field) => field.endsWith("comments")))) return UNPARSEABLE;
    return isQueryNode(unbracketed(tree)) ? tree : { code: "not_a_query", why: "it is not a SELECT" };
  } catch (error) {
    return error instanceof RangeError ? TOO_DEEP : UNPARSEABLE;
  }
}

/** Postgres prints a view's joins in brackets, as `FROM ((a JOIN b) JOIN c)`, which mean nothing there. */
function unbracketJoins(select: Node): void {
  const from = child(select, "from");
  const [only, ...others] = children(from, "expressions").map(unbracketed);
  if (!from || only?.type !== "joined_table" || only.fields.alias || others.length > 0) return;
  from.fields.expressions = children(only, "left");
  select.fields.joins = [...children(only, "joins"), ...children(select, "joins")];
  unbracketJoins(select);
}

/** The text that the library reads, with the token that starts at each offset. It counts offsets in code points. */
function parserInput(tokens: Token[], dialect: SqlDialect): { text: string; tokenAt: Map<number, number> } {
  const tokenAt = new Map<number, number>();
  let text = "";
  let offset = 0;
  const negations = negatedLikes(tokens);
  const likes = new Set(negations.values());
  for (const [index, token] of tokens.entries()) {
    const gap = token.spaced || token.kind === "string" || likes.has(index) ? " " : "";
    const spelling = negations.has(index)
      ? ""
      : `${likes.has(index) ? "NOT " : ""}${spellForParser(tokens, index, token, dialect)}`;
    tokenAt.set(offset + gap.length, index);
    text += gap + spelling;
    offset += gap.length + [...spelling].length;
  }
  return { text, tokenAt };
}

/** The library leaves `NOT a LIKE b` unparsed, so it is given `a NOT LIKE b`. This maps each such NOT to its LIKE. */
function negatedLikes(tokens: Token[]): Map<number, number> {
  const endsOperand =
    /^(?:i?like|not|and|or|is|in|between|case|when|then|else|end|as|from|where|union|group|order|[,<>=!])$/;
  const pairs = new Map<number, number>();
  for (const index of tokens.keys()) {
    if (keywordAt(tokens, index) !== "not" || keywordAt(tokens, index - 1) === "is") continue;
    for (const at of topLevel(tokens, { start: index + 1, end: tokens.length })) {
      if (!endsOperand.test(keywordAt(tokens, at))) continue;
      const isQuantified = /^(?:any|all|some)$/.test(keywordAt(tokens, at + 1));
      if (at > index + 1 && keywordAt(tokens, at).endsWith("like") && !isQuantified) pairs.set(index, at);
      break;
    }
  }
  return pairs;
}

function spellForParser(tokens: Token[], index: number, token: Token, dialect: SqlDialect): string {
  if (token.kind === "string") return encodeString(token);
  const pair = (at: number): string =>
    tokens[at + 1]?.spaced ? "" : keywordAt(tokens, at) + keywordAt(tokens, at + 1);
  // The library does not know DuckDB's integer division by that name.
  if (dialect === "duckdb" && pair(index) === "//") return " DIV ";
  if (dialect === "duckdb" && pair(index - 1) === "//") return "";
  // The library takes MySQL's LENGTH, which counts bytes, for CHAR_LENGTH.
  if (dialect === "mysql" && keywordAt(tokens, index) === "length" && keywordAt(tokens, index + 1) === "(")
    return "OCTET_LENGTH";
  if (isMisreadColumn(tokens, index, dialect)) return quoteName(token.value, dialect).text;
  return pair(index) === "--" ? "- " : token.text;
}

/** The library takes columns with these names for keywords, and can lose the rest of the clause with them. */
function isMisreadColumn(tokens: Token[], index: number, dialect: SqlDialect): boolean {
  const keyword = keywordAt(tokens, index);
  if (keyword !== "interval" && keyword !== "top") return false;
  const isType = /^(?::|as)$/.test(keywordAt(tokens, index - 1));
  const endsOperand =
    /^(?:[,)*/<>=!:|]|from|as|and|or|is|in|then|else|end|when|desc|asc|rows|range|where|order|group)$/;
  const next = keywordAt(tokens, index + 1);
  // Elsewhere a sign can start the amount of an interval.
  const isArithmetic =
    (next === "+" || next === "-") && (keyword === "top" || dialect === "postgres" || dialect === "sqlite");
  return !isType && (index === tokens.length - 1 || isArithmetic || endsOperand.test(next));
}

/** Leaves no quote or backslash for the library to misread. Strings that may differ stay different. */
function encodeString({ text, value }: Token): string {
  const isPlain = !text.includes("\\") && !/^r?[bx]/i.test(text);
  const body = (isPlain ? value : text).replace(/[^ -~]|['"\\`]/g, (character) => `\`${character.charCodeAt(0)};`);
  return isPlain ? `'${body}'` : `'\`;${body}'`;
}

function generate({ dialect, syntax }: Query): string {
  const sql = print(syntax.tokens);
  const names = syntax.outputNames.map((name) => name.text);
  if (names.length === 0) return sql;
  // BigQuery has no column lists, but a union takes its names from the first branch.
  if (dialect === "bigquery") {
    return `(SELECT ${names.map((name) => `NULL AS ${name}`).join(", ")} LIMIT 0) UNION ALL (${sql})`;
  }
  return `WITH vigil_output (${names.join(", ")}) AS (${sql}) SELECT * FROM vigil_output`;
}
