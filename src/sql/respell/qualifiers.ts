import { isName, keywordAt, type Token } from "../tokens.ts";

/** An expression without its tables' aliases, and what stood before each name in it, such as `o.` or nothing. */
export interface Unqualified {
  tokens: Token[];
  qualifiers: Map<string, Token[]>;
}

const isColumn = (tokens: Token[], index: number): boolean =>
  isName(tokens[index]) && keywordAt(tokens, index - 1) !== "as" && keywordAt(tokens, index + 1) !== "(";

/** Undefined if one name has two qualifiers, as in `a.id = b.id`, where they could not be put back. */
export function unqualified(given: Token[]): Unqualified | undefined {
  const found: Unqualified = { tokens: [], qualifiers: new Map() };
  const textOf = (qualifier: Token[]): string => qualifier.map(({ text }) => text).join("");
  let qualifier: Token[] = [];
  for (let index = 0; index < given.length; index++) {
    const token = given[index] as Token;
    if (isName(token) && keywordAt(given, index + 1) === "." && isColumn(given, index + 2)) {
      qualifier.push(token, given[++index] as Token);
      continue;
    }
    if (isColumn(given, index)) {
      const name = token.value.toLowerCase();
      if (textOf(found.qualifiers.get(name) ?? qualifier) !== textOf(qualifier)) return undefined;
      found.qualifiers.set(name, qualifier);
    }
    found.tokens.push(qualifier[0] ? { ...token, spaced: qualifier[0].spaced } : token);
    qualifier = [];
  }
  return found;
}

export function qualified({ tokens, qualifiers }: Unqualified): Token[] {
  return tokens.flatMap((token, index) => {
    const [first, ...rest] = (isColumn(tokens, index) && qualifiers.get(token.value.toLowerCase())) || [];
    return first ? [{ ...first, spaced: token.spaced }, ...rest, { ...token, spaced: false }] : token;
  });
}
