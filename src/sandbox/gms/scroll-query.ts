import { Refusal } from "../model/refusal.ts";

/** One condition of a scroll's query. Without a field it is free text. */
export interface Term {
  field?: string;
  value: string;
}

const TERM = /^(?:(\w+)(?:\.keyword)?:)?(?:"((?:[^"\\]|\\.)*)"|(\w[\w.-]*))(?: AND (?=.)|$)/;

/** The query is in Lucene's syntax, of which `*`, and words and `field:"value"` joined by AND, are served here. */
export function parseQuery(query: string): Term[] {
  let rest = query.replace(/^\/q /, "").replace(/^\((.*)\)$/, "$1");
  const terms: Term[] = [];
  while (rest && rest !== "*") {
    const match = TERM.exec(rest);
    if (!match) throw new Refusal("argument", `The sandbox serves *, and terms joined by AND, but not ${query}`);
    terms.push({ field: match[1], value: match[2]?.replace(/\\(.)/g, "$1") ?? String(match[3]) });
    rest = rest.slice(match[0].length);
  }
  return terms;
}
