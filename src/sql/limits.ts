import { type Refusal, UNPARSEABLE } from "./query.ts";
import { closesBracket, keywordAt, opensBracket, type Token } from "./tokens.ts";

export const MAX_CHARACTERS = 500_000;

/** Parsing blocks the event loop, for about a second at this size. */
export const MAX_TOKENS = 50_000;

/**
 * Operators in one chain, such as `a + b + c` or a run of UNIONs. The library limits brackets itself, to about 30
 * levels or 15 subqueries, but it builds a chain before measuring it, and a long one overflows the WASM stack.
 */
export const MAX_CHAIN = 1_000;

/** Lineage follows a column through a chain of CTEs by recursion. */
export const MAX_CTES = 300;

export const TOO_LONG: Refusal = { code: "too_large", why: "it is too long to analyse" };
export const TOO_DEEP: Refusal = { code: "too_large", why: "it is nested too deeply to analyse" };

const CLAUSE_CHAINS = new Set(["union", "intersect", "except", "minus", "join", "pivot", "unpivot"]);
const SEPARATORS = new Set([",", "when", "select"]);
const OPERATOR_WORDS = /^(?:and|or|xor|not|is|isnull|notnull|in|between|[ir]?like|regexp|glob|div|mod|at|collate)$/;

interface Level {
  opener: string;
  clauses: number;
  operators: number;
}

/** Also refuses unbalanced brackets, which could close the brackets that a caller puts round the query. */
export function refusalToParse(tokens: Token[]): Refusal | undefined {
  if (tokens.length > MAX_TOKENS) return TOO_LONG;
  const outer: Level[] = [];
  let level: Level = { opener: "", clauses: 0, operators: 0 };
  let chain = 0;
  for (const [index, token] of tokens.entries()) {
    const keyword = keywordAt(tokens, index - 1) === "." && token.kind === "word" ? "" : keywordAt(tokens, index);
    if (closesBracket(keyword) || (keyword === "end" && level.opener === "case")) {
      const parent = outer.pop();
      if (!parent || (level.opener === "case") !== (keyword === "end")) return UNPARSEABLE;
      chain -= level.clauses + level.operators;
      level = parent;
    } else if (SEPARATORS.has(keyword)) {
      chain -= level.operators;
      level.operators = 0;
    } else if (CLAUSE_CHAINS.has(keyword)) {
      chain++;
      level.clauses++;
    } else if (token.kind === "symbol" || keyword === "case" || OPERATOR_WORDS.test(keyword)) {
      chain++;
      level.operators++;
    }
    if (opensBracket(keyword) || keyword === "case") {
      outer.push(level);
      level = { opener: keyword, clauses: 0, operators: 0 };
    }
    if (chain > MAX_CHAIN) return TOO_DEEP;
  }
  return outer.length > 0 ? UNPARSEABLE : undefined;
}
