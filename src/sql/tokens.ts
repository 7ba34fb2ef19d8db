import type { SqlDialect } from "./query.ts";

export interface Token {
  kind: "word" | "quoted" | "string" | "number" | "symbol";
  /** As it is printed. */
  text: string;
  /** Without quotes. Backslash escapes are not decoded. */
  value: string;
  /** Whether white space or a comment came before it. Symbols are single characters, so `>=` relies on this. */
  spaced: boolean;
}

/** Token positions from `start` up to, but not including, `end`. */
export interface Range {
  start: number;
  end: number;
}

/** Replaces a range of tokens. An empty range inserts. */
export interface Edit extends Range {
  tokens: Token[];
}

/** The lower-case text of a word or a symbol, and otherwise "". */
export function keywordAt(tokens: Token[], index: number): string {
  const token = tokens[index];
  return token?.kind === "symbol" ? token.text : token?.kind === "word" ? token.text.toLowerCase() : "";
}

export function isName(token: Token | undefined): token is Token {
  return token?.kind === "word" || token?.kind === "quoted";
}

export function opensBracket(keyword: string): boolean {
  return keyword === "(" || keyword === "[" || keyword === "{";
}

export function closesBracket(keyword: string): boolean {
  return keyword === ")" || keyword === "]" || keyword === "}";
}

/** The position of the bracket that closes the one at `open`, or the number of tokens if there is none. */
export function closingBracket(tokens: Token[], open: number): number {
  let depth = 0;
  for (let index = open; index < tokens.length; index++) {
    const keyword = keywordAt(tokens, index);
    if (opensBracket(keyword)) depth++;
    else if (closesBracket(keyword) && --depth === 0) return index;
  }
  return tokens.length;
}

/** The positions in a range that are outside brackets. An opening bracket stands for all that it holds. */
export function* topLevel(tokens: Token[], { start, end }: Range): Generator<number> {
  for (let index = start; index < end; index++) {
    const keyword = keywordAt(tokens, index);
    if (closesBracket(keyword)) return;
    yield index;
    if (opensBracket(keyword)) index = closingBracket(tokens, index);
  }
}

export function contains(range: Range, index: number): boolean {
  return index >= range.start && index < range.end;
}

export function print(tokens: Token[]): string {
  return tokens.map((token, index) => (index > 0 && token.spaced ? ` ${token.text}` : token.text)).join("");
}

export function quoteName(name: string, dialect: SqlDialect): Token {
  const quote = dialect === "mysql" || dialect === "bigquery" || dialect === "databricks" ? "`" : '"';
  const escaped = dialect === "bigquery" ? name.replace(/[\\`]/g, "\\$&") : name.replaceAll(quote, quote + quote);
  return { kind: "quoted", text: quote + escaped + quote, value: name, spaced: true };
}

/** Edits are set off by spaces, so that they cannot fuse with a neighbour. One inside an earlier edit is ignored. */
export function applyEdits(tokens: Token[], edits: Edit[]): Token[] {
  const runs: Token[][] = [];
  let position = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (edit.start < position) continue;
    runs.push(tokens.slice(position, edit.start), edit.tokens);
    position = edit.end;
  }
  runs.push(tokens.slice(position));
  return runs.flatMap((run) =>
    run.map((token, index) => (index === 0 && token.text !== "." ? { ...token, spaced: true } : token)),
  );
}
