import { closingBracket, keywordAt, opensBracket, type Token } from "../tokens.ts";

/** A select item, a table, a condition or another run of tokens that a formatter keeps together; or a keyword between them. */
export interface Phrase {
  /** The keyword that began its clause, or "" for a keyword or comma itself. */
  clause: string;
  /** Each subquery in it is one `SUBQUERY` token, between its brackets. */
  tokens: Token[];
  subqueries: Phrase[][];
}

export const SUBQUERY: Token = { kind: "word", text: "vigil_subquery", value: "vigil_subquery", spaced: false };

const CLAUSES = new Set("with select from join on using where group having qualify window order limit".split(" "));
const JOINERS = new Set(", and or by distinct all union intersect left right full inner outer cross".split(" "));

function separates(tokens: Token[], index: number): boolean {
  const [before = "", keyword = "", after] = [-1, 0, 1].map((step) => keywordAt(tokens, index + step));
  if (keyword === ",") return true;
  if (before === "." || before === "within" || (/^(?:left|right|all)$/.test(keyword) && after === "(")) return false;
  // IS DISTINCT FROM is an operator.
  if ((keyword === "distinct" && after === "from") || (keyword === "from" && before === "distinct")) return false;
  return CLAUSES.has(keyword) || JOINERS.has(keyword);
}

/** Splits a query, or a template for one, without parsing it. Its subqueries must not be nested beyond the stack. */
export function phrasesOf(tokens: Token[]): Phrase[] {
  const phrases: Phrase[] = [];
  let open: Phrase | undefined;
  let [clause, depth, inBetween] = ["with", 0, false];
  for (let index = 0; index < tokens.length; index++) {
    const [token, keyword] = [tokens[index] as Token, keywordAt(tokens, index)];
    if (depth === 0 && !(inBetween && keyword === "and") && separates(tokens, index)) {
      phrases.push({ clause: "", tokens: [token], subqueries: [] });
      if (CLAUSES.has(keyword)) clause = keyword;
      open = undefined;
      continue;
    }
    if (!open) {
      open = { clause, tokens: [], subqueries: [] };
      phrases.push(open);
    }
    open.tokens.push(token);
    if (depth === 0 && (keyword === "between" || keyword === "and")) inBetween = keyword === "between";
    if (opensBracket(keyword) || keyword === "case") depth++;
    else if (/^(?:[)\]}]|end)$/.test(keyword)) depth = Math.max(0, depth - 1);
    if (keyword === "(" && /^(?:select|with)$/.test(keywordAt(tokens, index + 1))) {
      const end = closingBracket(tokens, index);
      open.tokens.push(SUBQUERY);
      open.subqueries.push(phrasesOf(tokens.slice(index + 1, end)));
      index = end - 1;
    }
  }
  return phrases;
}

/** Some phrases and those of their subqueries, in the order written. */
export function allPhrases(phrases: Phrase[]): Phrase[] {
  return phrases.flatMap((phrase) => [phrase, ...phrase.subqueries.flatMap(allPhrases)]);
}

/** Puts a query together again, with the tokens that `spell` gives for each phrase. */
export function joinPhrases(phrases: Phrase[], spell: (phrase: Phrase) => Token[]): Token[] {
  return phrases.flatMap((phrase) => {
    const subqueries = [...phrase.subqueries];
    return spell(phrase).flatMap((token, index) =>
      token === SUBQUERY
        ? joinPhrases(subqueries.shift() ?? [], spell)
        : { ...token, spaced: index === 0 ? token.text !== "," : token.spaced },
    );
  });
}
