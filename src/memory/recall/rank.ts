import { zip } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import type { Neighbourhood } from "./embedding/vector-index.ts";
import { loadWordSignatures } from "./embedding/vector-store.ts";
import { compareWords } from "./embedding/word-vectors.ts";
import type { MatchedQuestion } from "./question.ts";
import { aboveFloor, assumedSimilarity, fuse, fuseWithWords } from "./relevance.ts";

/** Beyond those asked for, this many of the best are compared with the question word by word. */
const EXTRA_COMPARED = 20;

/** A memory that is among the best by words or by meaning. */
export interface Finalist {
  urn: string;
  withheld: boolean;
  coverage: number;
  id: number | null;
  vector: Uint8Array | null;
}

type Ranked = Omit<Finalist, "vector"> & { similarity: number; relevance: number };

const byRelevance = (a: Ranked, b: Ranked): number => b.relevance - a.relevance;

/** Chooses among the memories that can be served, and apart among the others, so that neither crowds out the other. */
function bestOfEach(ranked: Ranked[], choose: (sorted: Ranked[]) => Ranked[]): Ranked[] {
  const sorted = ranked.toSorted(byRelevance);
  const kept = new Set([false, true].flatMap((kind) => choose(sorted.filter(({ withheld }) => withheld === kind))));
  return sorted.filter((one) => kept.has(one));
}

async function comparedByWord(
  sql: Sql,
  best: Ranked[],
  { rarityOf }: MatchedQuestion,
  { words }: Neighbourhood,
): Promise<Ranked[]> {
  const weighted = words.map(({ spelling, vector }) => ({ vector, weight: rarityOf(spelling) ** 2 }));
  const signatures = await loadWordSignatures(
    sql,
    best.flatMap(({ id }) => id ?? []),
  );
  const similarities = new Map(zip([...signatures.keys()], compareWords(weighted, [...signatures.values()])));
  return best.map((one) => {
    const byWord = one.id !== null && similarities.get(one.id);
    return byWord ? { ...one, relevance: fuseWithWords(one.coverage, one.similarity, byWord) } : one;
  });
}

/** Those that are relevant enough, best first: up to `limit` that can be served, and as many that cannot. */
export async function rank(
  sql: Sql,
  finalists: Finalist[],
  question: MatchedQuestion,
  meaning: Neighbourhood | undefined,
  limit: number,
): Promise<Ranked[]> {
  const fused = finalists.map(({ urn, withheld, coverage, id, vector }) => {
    const similarity = meaning && vector ? meaning.similarityTo(vector) : assumedSimilarity(coverage);
    return { urn, withheld, coverage, id, similarity, relevance: meaning ? fuse(coverage, similarity) : coverage };
  });
  const best = bestOfEach(fused, (sorted) => sorted.slice(0, limit + EXTRA_COMPARED));
  const ranked = meaning?.words.length ? await comparedByWord(sql, best, question, meaning) : best;
  // A withheld memory takes no place from one that can be served, but must itself clear the floor among them all.
  const amongAll = new Set(aboveFloor(ranked.toSorted(byRelevance)));
  return bestOfEach(ranked, (sorted) =>
    aboveFloor(sorted)
      .filter((one) => !one.withheld || amongAll.has(one))
      .slice(0, limit),
  );
}
