import { groupBy, sumBy } from "es-toolkit";
import type { Match, Matches } from "./question.ts";
import { wordsOf } from "./words.ts";

// SQL on the column `words` of memory_search.

type Bind = (value: unknown) => string;

/** A word that is not in the title counts for this much. */
const OUTSIDE_TITLE = 0.9;
/** Every holder of the rarest terms is a candidate, until there are this many. */
const RARE_HOLDERS = 600;

const quoted = (term: string): string => `'${term}'`;
const anyOf = (matches: Match[]): string => `(${matches.map(({ term }) => quoted(term)).join(" | ")})`;

/** SQL that keeps the memories that hold every word of some text. An identifier may be held whole or as its parts. */
export function matchingAll(text: string, bind: Bind): string {
  const groups = groupBy(wordsOf(text), ({ term, whole }) => `${whole ?? term}.`);
  const query = Object.values(groups).map((words) => {
    const parts = words.filter(({ term, whole }) => term !== whole).map(({ term }) => quoted(term));
    const whole = words.flatMap(({ term, whole }) => (term === whole ? quoted(term) : [])).slice(0, 1);
    return `(${[parts.join(" & "), ...whole].filter(Boolean).join(" | ")})`;
  });
  return query.length > 0 ? `words @@ ${bind(query.join(" & "))}::tsquery` : "false";
}

/** The one term that `matchingAll` looks for in some text, if it looks for only one. */
export function loneTermOf(text: string): string | undefined {
  const [word, other] = wordsOf(text);
  return other ? undefined : word?.term;
}

export function matchingAny(matches: Matches, bind: Bind): string {
  return `words @@ ${bind(anyOf(matches.flat()))}::tsquery`;
}

/** SQL for the share of a question's words that a memory holds, from 0 to 1. */
export function coverageOf(matches: Matches, bind: Bind): string {
  const holds = (query: string): string => `words @@ ${bind(query)}::tsquery`;
  const shareOf = ({ term, share }: Match): string =>
    `when ${holds(quoted(term))} then case when ${holds(`${quoted(term)}:A`)} then ${share} else ${share * OUTSIDE_TITLE} end::float8`;
  const words = matches.map((word) => word.toSorted((a, b) => b.share - a.share).map(shareOf));
  return `least(1, ${["0", ...words.map((cases) => `case ${cases.join(" ")} else 0 end`)].join(" + ")})::float8`;
}

/**
 * The queries that choose which memories to score. A term that half the memories hold cannot be scored in full, so
 * common words only choose candidates together, and each of those queries is cut short.
 */
export function candidateQueries(matches: Matches): { rare: string | undefined; common: string[] } {
  const byShare = matches.flat().sort((a, b) => b.share - a.share);
  const rare: Match[] = [];
  for (const match of byShare)
    if (sumBy(rare, ({ memories }) => memories) + match.memories <= RARE_HOLDERS) rare.push(match);
  const common = matches
    .flatMap(([best]) => (best && !rare.includes(best) ? best : []))
    .sort((a, b) => a.memories - b.memories)
    .map(({ term }) => quoted(term));
  const sizes = [...new Set([1, 2, 3, common.length])].filter((size) => size > 0 && size <= common.length);
  return {
    rare: rare.length > 0 ? anyOf(rare) : undefined,
    common: sizes.map((size) => common.slice(0, size).join(" & ")),
  };
}
