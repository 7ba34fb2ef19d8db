import { sum, sumBy, uniq, uniqBy } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import { ALL_MEMORIES } from "./search-index.ts";
import { termOf, type Word, wordsOf } from "./words.ts";

/** Of a longer question, only this many words are looked up, and only the rarest are matched. */
const WORDS_LOOKED_UP = 200;
const WORDS_MATCHED = 12;
/** No memory holds every word of a long question, so its weightiest few stand for the whole. */
const WORDS_EXPECTED = 6;
const WORDS_CORRECTED = 4;
const COMPLETIONS = 3;
const SHORTEST_PREFIX = 3;

/** What a near match is worth against the word itself. It is worth less if some memory holds the word as written. */
const CREDIT = { typo: 0.8, completion: 0.75, completionOfKnown: 0.5, abbreviation: 0.4 };

/** A term that some memories hold, and the share of the question that holding it answers. */
export interface Match {
  term: string;
  memories: number;
  share: number;
}

/** For each word of a question that any memory holds, rarest first, the terms that match it. */
export type Matches = Match[][];

export interface MatchedQuestion {
  matches: Matches;
  /** The inverse document frequency of a word of the question, which is above 0. */
  rarityOf(spelling: string): number;
}

type Counts = Map<string, number>;

/** Every spelling one slip away. The first letter is seldom the wrong one, and short words are too like each other. */
function correctionsOf({ spelling }: Word): string[] {
  if (!/^[a-z]{5,20}$/.test(spelling)) return [];
  const spellings = [...spelling].flatMap((letter, at) => {
    const [head, tail] = [spelling.slice(0, at + 1), spelling.slice(at + 1)];
    const typed = [..."abcdefghijklmnopqrstuvwxyz"].flatMap((other) => [other + tail, other + tail.slice(1)]);
    const swapped = at > 0 ? [spelling.slice(0, at) + tail.slice(0, 1) + letter + tail.slice(1)] : [];
    return [...[...typed, tail.slice(1)].map((rest) => head + rest), ...swapped];
  });
  return uniq(spellings.map(termOf));
}

/** Column names shorten words, as dep_delay does departure. */
function abbreviationsOf({ spelling }: Word): string[] {
  return /^[a-z]+$/.test(spelling)
    ? [3, 4, 5].filter((length) => length <= spelling.length - 3).map((length) => spelling.slice(0, length))
    : [];
}

function canBeCompleted({ term }: Word): boolean {
  return term.length >= SHORTEST_PREFIX && /^\p{L}+$/u.test(term);
}

/** How many memories hold each of some terms, and each of the first few terms that begin with some prefixes. */
async function countTerms(sql: Sql, terms: string[], prefixes: string[] = []): Promise<Counts> {
  const rows = await sql.query<{ word: string; memories: number }>(
    `select word, memories from unnest(string_to_array($1, ' ')) term, lateral (
       select * from word_counts where word = term collate "C" and memories > 0 limit 1) exact
     union all
     select word, memories from unnest(string_to_array($2, ' ')) prefix, lateral (
       select * from (select * from word_counts where word > prefix collate "C" order by word limit 20) following
       where starts_with(word, prefix) and memories > 0 order by memories desc, word limit ${COMPLETIONS}) completed`,
    [terms.join(" "), prefixes.join(" ")],
  );
  return new Map(rows.map(({ word, memories }) => [word, memories]));
}

/** Finds the terms that match each word of a question, and weighs them by inverse document frequency, as BM25 does. */
export async function matchQuestion(sql: Sql, question: string): Promise<MatchedQuestion> {
  const words = uniqBy(wordsOf(question), ({ term }) => term).slice(0, WORDS_LOOKED_UP);
  if (words.length === 0) return { matches: [], rarityOf: () => 1 };
  const counts = await countTerms(
    sql,
    [ALL_MEMORIES, ...words.flatMap((word) => [word.term, ...abbreviationsOf(word)])],
    words.filter(canBeCompleted).map(({ term }) => term),
  );
  const unknown = words.filter(({ term, whole }) => !counts.has(term) && term !== whole);
  const corrections = new Map(unknown.slice(0, WORDS_CORRECTED).map((word) => [word, correctionsOf(word)]));
  const respelled = [...corrections.values()].flat();
  const corrected = respelled.length > 0 ? await countTerms(sql, respelled) : new Map<string, number>();

  const held = (term: string): number => counts.get(term) ?? corrected.get(term) ?? 0;
  const total = Math.max(held(ALL_MEMORIES), ...counts.values(), ...corrected.values());
  const rarity = (memories: number): number => Math.log((total + 1) / (Math.max(1, memories) + 0.5) + 0.1);

  // An identifier that no memory holds whole is only its parts.
  const weighed = words
    .filter(({ term, whole }) => term !== whole || held(term) > 0)
    .map((word) => {
      const typos = (corrections.get(word) ?? []).filter(held).sort((a, b) => held(b) - held(a));
      const completions = canBeCompleted(word) ? [...counts.keys()].filter((term) => term.startsWith(word.term)) : [];
      const credited = (terms: string[], credit: number) => terms.map((term) => ({ term, credit }));
      const near = [
        ...credited([word.term, word.whole ?? word.term], 1),
        ...credited(typos.slice(0, COMPLETIONS), CREDIT.typo),
        ...credited(completions, held(word.term) > 0 ? CREDIT.completionOfKnown : CREDIT.completion),
        ...credited(abbreviationsOf(word), CREDIT.abbreviation),
      ];
      const found = uniqBy(near, ({ term }) => term).filter(({ term }) => held(term) > 0);
      // A word that is misspelt or cut short weighs as the word that was meant.
      const meant = found.find(({ credit }) => credit >= CREDIT.completion);
      return { term: word.term, weight: rarity(meant ? held(meant.term) : 0), found };
    });
  const weights = weighed.map(({ weight }) => weight).sort((a, b) => b - a);
  const expected = sum(weights.slice(0, WORDS_EXPECTED));
  const matches = weighed
    .map(({ weight, found }) =>
      found.map(({ term, credit }) => ({
        term,
        memories: held(term),
        share: (credit * Math.min(weight, rarity(held(term)))) / expected,
      })),
    )
    .filter((matches) => matches.length > 0)
    .sort((a, b) => sumBy(a, ({ memories }) => memories) - sumBy(b, ({ memories }) => memories))
    .slice(0, WORDS_MATCHED);
  const weightOf = new Map(weighed.map(({ term, weight }) => [term, weight]));
  return { matches, rarityOf: (spelling) => weightOf.get(termOf(spelling)) ?? rarity(0) };
}
