import { type Refusal, UNPARSEABLE } from "./query.ts";
import { closesBracket, keywordAt, opensBracket, type Token } from "./tokens.ts";

export const MAX_CHARACTERS = 500_000;

/** Parsing blocks the event loop, for a second or two at this size. */
export const MAX_TOKENS = 100_000;

/**
 * Words and symbols in one chain, such as `a + b + c`, plus the UNIONs and joins round it. The library limits nesting
 * itself, to about 30 brackets or 15 subqueries, but it builds a chain before measuring it. A long one overflows the
 * WASM stack, and the module cannot be reloaded without waiting, so such input must never reach it.
 */
export const MAX_CHAIN = 2_000;

/** Levels of the syntax tree, which analysis walks by recursion. */
export const MAX_DEPTH = 500;

/** Lineage follows a column through a chain of CTEs by recursion. */
export const MAX_CTES = 300;

/** Joins in one FROM clause. Each goes over the columns of all those before it. */
export const MAX_JOINS = 255;

export const TOO_LONG: Refusal = { code: "too_large", why: "it is too long to analyse" };
export const TOO_DEEP: Refusal = { code: "too_large", why: "it is nested too deeply to analyse" };

const CLAUSE_CHAINS = new Set(["union", "intersect", "except", "minus", "join", "pivot", "unpivot"]);
const SEPARATORS = new Set([",", "when", "select", "on"]);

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
    } else if (keyword !== "") {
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
