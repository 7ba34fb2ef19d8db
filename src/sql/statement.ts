import { isRefusal, type Query, type Refusal, type SqlDialect, UNPARSEABLE } from "./query.ts";
import { readTableName } from "./table-names.ts";
import { closingBracket, isName, keywordAt, type Token, topLevel } from "./tokens.ts";

// The wrapper is read from tokens because each warehouse has its own options there, and the library rejects many.

export interface Statement extends Pick<Query, "statement" | "target"> {
  /** The query alone. */
  tokens: Token[];
  outputNames: Token[];
}

const NOT_A_QUERY: Refusal = { code: "not_a_query", why: "it is not a query" };
const CHANGES_ROWS: Refusal = { code: "writes", why: "it changes rows in place" };
const QUERY_STARTS = new Set(["select", "with", "from", "values"]);
const INSERT_WORDS = new Set(["into", "overwrite", "table", "or", "replace", "ignore"]);
const CREATE_SUFFIX = / with (?:(?:no )?data|no schema binding|(?:cascaded |local )?check option)$/;

export function unwrapStatement(all: Token[], dialect: SqlDialect): Statement | Refusal {
  const isCode = (_: Token, index: number): boolean => keywordAt(all, index) !== ";";
  const tokens = all.slice(all.findIndex(isCode), all.findLastIndex(isCode) + 1);
  if (tokens.some((_, index) => keywordAt(tokens, index) === ";")) {
    return { code: "several_statements", why: "it holds more than one statement" };
  }
  const first = keywordAt(tokens, 0);
  if (first === "create") return unwrapCreate(tokens, dialect);
  if (["update", "delete", "merge"].includes(first)) return CHANGES_ROWS;
  const verb = outerPositions(tokens, 0).find((index) => /^(?:select|insert)$/.test(keywordAt(tokens, index)));
  if ((first === "insert" || first === "with") && verb !== undefined && keywordAt(tokens, verb) === "insert") {
    const insert = unwrapInsert(tokens.slice(verb), dialect);
    return isRefusal(insert) ? insert : { ...insert, tokens: [...tokens.slice(0, verb), ...insert.tokens] };
  }
  return startsQuery(tokens, 0) ? { statement: "select", target: null, tokens, outputNames: [] } : NOT_A_QUERY;
}

function unwrapCreate(tokens: Token[], dialect: SqlDialect): Statement | Refusal {
  const outer = outerPositions(tokens, 0);
  const noun = outer.find((index) => /^(?:table|view|function|procedure|macro|as)$/.test(keywordAt(tokens, index)));
  if (noun === undefined || !/^(?:table|view)$/.test(keywordAt(tokens, noun))) return NOT_A_QUERY;
  const name = readTableName(tokens, keywordAt(tokens, noun + 1) === "if" ? noun + 4 : noun + 1, dialect);
  const as = outer.find((index) => keywordAt(tokens, index) === "as" && startsQuery(tokens, index + 1));
  if (!name || as === undefined || keywordAt(tokens, noun + 1) === "function") return NOT_A_QUERY;
  const lastWords = [5, 4, 3, 2, 1].map((back) => keywordAt(tokens, tokens.length - back)).join(" ");
  const suffixLength = CREATE_SUFFIX.exec(lastWords)?.[0].trim().split(" ").length ?? 0;
  return {
    statement: "create",
    target: { parts: name.parts },
    tokens: tokens.slice(as + 1, tokens.length - suffixLength),
    outputNames: columnList(tokens, name.end),
  };
}

function unwrapInsert(tokens: Token[], dialect: SqlDialect): Statement | Refusal {
  let position = 1;
  while (INSERT_WORDS.has(keywordAt(tokens, position))) position++;
  const name = readTableName(tokens, position, dialect);
  if (!name) return UNPARSEABLE;
  const outer = outerPositions(tokens, name.end);
  const start = outer.find((index) => startsQuery(tokens, index));
  if (start === undefined || keywordAt(tokens, start) === "values") return NOT_A_QUERY;
  const pairs = outer.map((index) => `${keywordAt(tokens, index)} ${keywordAt(tokens, index + 1)}`);
  if (pairs.some((pair) => /^(?:on conflict|on duplicate|returning .*)$/.test(pair))) return CHANGES_ROWS;
  const list = outer.findLast((index) => index < start && keywordAt(tokens, index) === "(");
  const hasList = list !== undefined && keywordAt(tokens, list - 1) !== "partition";
  return {
    statement: "insert",
    target: { parts: name.parts },
    tokens: tokens.slice(start),
    outputNames: hasList ? columnList(tokens, list) : [],
  };
}

function outerPositions(tokens: Token[], start: number): number[] {
  return [...topLevel(tokens, { start, end: tokens.length })];
}

function startsQuery(tokens: Token[], start: number): boolean {
  let index = start;
  while (keywordAt(tokens, index) === "(") index++;
  return QUERY_STARTS.has(keywordAt(tokens, index));
}

/** The first name of each item, since a type or a comment may follow it. */
function columnList(tokens: Token[], open: number): Token[] {
  if (keywordAt(tokens, open) !== "(") return [];
  return [...topLevel(tokens, { start: open + 1, end: closingBracket(tokens, open) })]
    .filter((index) => index === open + 1 || keywordAt(tokens, index - 1) === ",")
    .filter((index) => !/^(?:primary|foreign|constraint|unique)$/.test(keywordAt(tokens, index)))
    .map((index) => tokens[index])
    .filter(isName);
}
