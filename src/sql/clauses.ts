import { closingBracket, keywordAt, type Range, type Token, topLevel } from "./tokens.ts";

// The tree has positions only for identifiers, so the extent of a clause is found among the tokens.

/** A WHERE, HAVING or QUALIFY clause, with its keyword. */
export type Filter = Range;

/** An item of a FROM clause after the first, with the comma or join keywords before it and its ON clause. */
export interface Join extends Range {
  keywords: string[];
}

export interface SelectClauses extends Range {
  filters: Filter[];
  joins: Join[];
  /** The first token of each item of the FROM clause. */
  itemStarts: number[];
}

const FILTERS = new Set(["where", "having", "qualify"]);
const SET_OPERATORS = new Set(["union", "intersect", "except", "minus"]);
const JOIN_WORDS = /^(?:natural|asof|left|right|full|inner|outer|cross|anti|semi|positional|join)$/;

export function selectsOf(tokens: Token[]): SelectClauses[] {
  return tokens.flatMap((_, index) => (keywordOnlyAt(tokens, index) === "select" ? [readSelect(tokens, index)] : []));
}

/** A word after a dot or AS is a name, whatever it spells. */
function keywordOnlyAt(tokens: Token[], index: number): string {
  const keyword = keywordAt(tokens, index);
  const previous = keywordAt(tokens, index - 1);
  return previous === "." || (previous === "as" && keyword !== "select") ? "" : keyword;
}

function startsClause(tokens: Token[], index: number): boolean {
  const keyword = keywordOnlyAt(tokens, index);
  const next = keywordAt(tokens, index + 1);
  if (keyword === "from") return keywordAt(tokens, index - 1) !== "distinct";
  if (keyword === "window") return keywordAt(tokens, index + 2) === "as";
  if (keyword === "offset") return tokens[index + 1]?.kind === "number";
  if (keyword === "fetch") return next === "first" || next === "next";
  return FILTERS.has(keyword) || keyword === "limit" || (/^(?:group|order|connect)$/.test(keyword) && next === "by");
}

function readSelect(tokens: Token[], start: number): SelectClauses {
  const positions: number[] = [];
  for (const index of topLevel(tokens, { start, end: tokens.length })) {
    if (SET_OPERATORS.has(keywordOnlyAt(tokens, index)) && keywordAt(tokens, index - 1) !== "*") break;
    positions.push(index);
  }
  const last = positions.at(-1) ?? start;
  const end = (/^[([{]$/.test(keywordAt(tokens, last)) ? closingBracket(tokens, last) : last) + 1;
  const clauses = split(
    positions.filter((index) => startsClause(tokens, index)),
    end,
  );
  const from = clauses.find((clause) => keywordAt(tokens, clause.start) === "from");
  const filters = clauses.filter((clause) => FILTERS.has(keywordAt(tokens, clause.start)));
  const joins = from ? joinsOf(tokens, from) : [];
  const itemStarts = from ? [from.start + 1, ...joins.map((join) => join.start + join.keywords.length)] : [];
  return { start, end, filters, joins, itemStarts };
}

function split(starts: number[], end: number): Range[] {
  return starts.map((start, index) => ({ start, end: starts[index + 1] ?? end }));
}

function joinsOf(tokens: Token[], from: Range): Join[] {
  const starts = new Map<number, string[]>();
  for (const index of topLevel(tokens, from)) {
    const keyword = keywordOnlyAt(tokens, index);
    if (keyword !== "," && keyword !== "join") continue;
    const keywords = [keyword];
    while (keyword === "join" && JOIN_WORDS.test(keywordOnlyAt(tokens, index - keywords.length))) {
      keywords.unshift(keywordAt(tokens, index - keywords.length));
    }
    starts.set(index + 1 - keywords.length, keywords);
  }
  return split([...starts.keys()], from.end).map((range) => ({ ...range, keywords: starts.get(range.start) ?? [] }));
}

/** The operands of a condition's outermost ANDs. A condition with an OR at that level is one conjunct. */
function conjunctsOf(tokens: Token[], condition: Range): Range[] {
  const ands: number[] = [];
  let cases = 0;
  let inBetween = false;
  for (const index of topLevel(tokens, condition)) {
    const keyword = keywordOnlyAt(tokens, index);
    if (keyword === "case") cases++;
    else if (keyword === "end" && cases > 0) cases--;
    else if (cases > 0) continue;
    else if (keyword === "or" || keyword === "xor") return [condition];
    else if (keyword === "between") inBetween = true;
    else if (keyword === "and" && inBetween) inBetween = false;
    else if (keyword === "and") ands.push(index);
  }
  return [condition.start - 1, ...ands].map((before, index) => ({
    start: before + 1,
    end: ands[index] ?? condition.end,
  }));
}

/** The ranges to delete to take the unwanted conjuncts out of a filter, which goes whole if none is left. */
export function rangesToDelete(tokens: Token[], filter: Filter, isUnwanted: (conjunct: Range) => boolean): Range[] {
  function prune(condition: Range): Range[] | "all" {
    const { start, end } = condition;
    const isBracketed = keywordAt(tokens, start) === "(" && closingBracket(tokens, start) === end - 1;
    if (isBracketed && !/^(?:select|with)$/.test(keywordAt(tokens, start + 1)))
      return prune({ start: start + 1, end: end - 1 });
    const conjuncts = conjunctsOf(tokens, condition);
    if (conjuncts.length === 1) return isUnwanted(condition) ? "all" : [];
    const results = conjuncts.map(prune);
    const firstKept = results.findIndex((result) => result !== "all");
    if (firstKept < 0) return "all";
    // Each deleted conjunct takes one AND with it.
    return conjuncts.flatMap((conjunct, index) => {
      const result = results[index] ?? [];
      if (result !== "all") return result;
      return [index < firstKept ? { ...conjunct, end: conjunct.end + 1 } : { ...conjunct, start: conjunct.start - 1 }];
    });
  }
  const result = prune({ start: filter.start + 1, end: filter.end });
  return result === "all" ? [filter] : result;
}
