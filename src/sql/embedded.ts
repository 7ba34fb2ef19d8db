import { dialectsFor } from "./dialects.ts";
import { loadParser, type Parser } from "./parse.ts";
import { isRefusal, type Query, type Refusal, UNPARSEABLE } from "./query.ts";
import { tablesOf } from "./tables.ts";

// Queries that come with no word on their dialect, alone or inside prose and Markdown.

const MAX_QUERIES = 20;
/** Parsing blocks the event loop, so one text gets only this many attempts, and this many characters in all of them. */
const MAX_ATTEMPTS = 150;
const MAX_PARSED_CHARACTERS = 100_000;

const WITH = String.raw`with\s+(?:recursive\s+)?[\p{L}\p{N}_"\x60]+\s*(?:\([^()]{0,500}\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\(`;
/** "Select the rows from" is English. */
const SELECT = String.raw`select\b(?!\s+(?:the|an?|only|each|every|your|which|these|those|them)\s+(?!from\b|as\b)\p{L})`;
const START = new RegExp(String.raw`\b(?:${WITH}|${SELECT})`, "giu");

/** Strings and comments, which are passed over, or else what ends a query: a semicolon, a fence or a full stop. */
const END = /(?<!\p{L})'[^'\n]*'|--[^\n]*|\/\*[^*]{0,2000}\*\/|(;|```|~~~|[.!。](?=\s|$))/gu;

export interface FoundQuery {
  text: string;
  query: Query;
}

/** Reads a query in the first dialect that can. */
export function parseAnyDialect(parser: Parser, text: string): Query | Refusal {
  let refusal: Refusal | undefined;
  for (const dialect of dialectsFor()) {
    const parsed = parser.parse(text, dialect);
    if (!isRefusal(parsed)) return parsed;
    refusal ??= parsed;
    if (parsed.code !== "unparseable") return parsed;
  }
  return refusal ?? UNPARSEABLE;
}

/** The most text that a query starting here could be. */
function extentAt(text: string, start: number): string {
  const rest = text.slice(start);
  const closing = text[start - 1] === "`" ? rest.indexOf("`") : -1;
  if (closing >= 0) return rest.slice(0, closing);
  for (const match of rest.matchAll(END)) if (match[1]) return rest.slice(0, match.index);
  return rest;
}

/** Where a query may end if prose follows it, longest first: at a paragraph, at a line, and then at a word. */
function endingsOf(extent: string): number[] {
  const from = extent.search(/\bfrom\b/i);
  if (from < 0) return [];
  const before = (pattern: RegExp): number[] => [...extent.matchAll(pattern)].map(({ index }) => index).reverse();
  const paragraphs = before(/\n\s*\n/g);
  const paragraph = paragraphs.findLast((end) => end > from) ?? extent.length;
  const words = before(/[\s,:?)"”，。]+/g).filter((end) => end < paragraph);
  return [...new Set([extent.length, ...paragraphs, ...words])].filter((end) => end > from + "from ".length);
}

/** The queries in a text that read a table. The parser is loaded only for a text that may hold one. */
export async function queriesIn(text: string): Promise<FoundQuery[]> {
  const found: FoundQuery[] = [];
  let [position, attempts, characters] = [0, 0, 0];
  for (const { index: start } of text.matchAll(START)) {
    if (start < position) continue;
    if (found.length >= MAX_QUERIES || ++attempts > MAX_ATTEMPTS) break;
    const extent = extentAt(text, start);
    for (const end of endingsOf(extent)) {
      characters += end;
      if (++attempts > MAX_ATTEMPTS || characters > MAX_PARSED_CHARACTERS) return found;
      const query = parseAnyDialect(await loadParser(), extent.slice(0, end));
      if (isRefusal(query) || tablesOf(query).length === 0) continue;
      found.push({ text: extent.slice(0, end), query });
      position = start + end;
      break;
    }
  }
  return found;
}
