import { binder } from "../../ledger/binder.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Memory } from "../model.ts";
import { type Asset, onAsset } from "../store/filters.ts";
import { loadMemories } from "../store/memories.ts";
import type { SemanticSearch } from "./embedding/semantic-search.ts";
import type { Neighbourhood } from "./embedding/vector-index.ts";
import { type Matches, matchQuestion } from "./question.ts";
import { type Finalist, rank } from "./rank.ts";
import { candidateQueries, coverageOf, matchingAny } from "./word-queries.ts";

/** Each query on common words contributes at most this many candidates. */
const COMMON_CANDIDATES = 150;
/** The best by words that go on to be compared by meaning, beyond those asked for. */
const EXTRA_FINALISTS = 20;

/** A superseded memory is not even listed as withheld, so it must not take a place. */
const NOT_SUPERSEDED = "not (withheld and exists (select from memories where urn = memory_search.urn and superseded))";

/** SQL that narrows a search to some rows of memory_search. */
type Scope = (bind: (value: unknown) => string) => string;

interface Scored {
  urn: string;
  /** Null if there was no question. */
  relevance: number | null;
}

export interface Found {
  /** Best first. */
  ranked: { memory: Memory; relevance: number | null }[];
  byMeaning: boolean;
}

/** The first few of some rows that can be served, and as many that cannot, so that neither crowds out the other. */
const firstOfEach = (rows: string, order: string, count: string): string =>
  `select urn from (select *, row_number() over (partition by withheld order by ${order}) as place from (${rows}) given) placed
   where place <= ${count} order by ${order}`;

async function newest(sql: Sql, scope: Scope | undefined, limit: number): Promise<Scored[]> {
  const { values, bind } = binder();
  const rows = `select urn, withheld, recorded_at from memory_search where ${NOT_SUPERSEDED} and ${scope?.(bind) ?? "true"}`;
  const found = await sql.query<{ urn: string }>(firstOfEach(rows, "recorded_at desc, urn", bind(limit)), values);
  return found.map(({ urn }) => ({ urn, relevance: null }));
}

async function bestByWords(sql: Sql, matches: Matches, scope: Scope | undefined, limit: number): Promise<string[]> {
  if (matches.length === 0) return [];
  const { values, bind } = binder();
  const from = "select urn, words, withheld, recorded_at from memory_search where";
  const holding = (query: string): string => `${from} words @@ ${bind(query)}::tsquery`;
  const { rare, common } = candidateQueries(matches);
  const candidates = scope
    ? [`${from} ${scope(bind)} and ${matchingAny(matches, bind)}`]
    : [
        ...(rare ? [holding(rare)] : []),
        ...common
          .map(holding)
          .flatMap((rows) => [
            `${rows} and not withheld limit ${COMMON_CANDIDATES}`,
            `${rows} and withheld limit ${limit}`,
          ]),
      ];
  const scored = `select distinct on (urn) urn, withheld, recorded_at, ${coverageOf(matches, bind)} as coverage
    from ((${candidates.join(") union all (")})) candidate`;
  const best = firstOfEach(scored, "coverage desc, recorded_at desc, urn", bind(limit + EXTRA_FINALISTS));
  return (await sql.query<{ urn: string }>(best, values)).map(({ urn }) => urn);
}

async function vectorsIn(sql: Sql, scope: Scope): Promise<Set<number>> {
  const { values, bind } = binder();
  const rows = await sql.query<{ id: number }>(
    `select id::float8 from memory_vectors where urn in (select urn from memory_search where ${scope(bind)})`,
    values,
  );
  return new Set(rows.map(({ id }) => id));
}

function readFinalists(
  sql: Sql,
  matches: Matches,
  byWords: string[],
  meaning: Neighbourhood | undefined,
): Promise<Finalist[]> {
  const { values, bind } = binder();
  return sql.query(
    `select urn, withheld, ${coverageOf(matches, bind)} as coverage, id::float8, vector
     from memory_search left join lateral (
       select id, vector from memory_vectors where urn = memory_search.urn and model = ${bind(meaning?.model ?? null)} limit 1) embedded on true
     where ${NOT_SUPERSEDED} and urn = any (${bind(byWords)}::text[] || array(select urn from memory_vectors where id = any (${bind(meaning?.nearest ?? [])}::bigint[])))
     order by recorded_at desc, urn`,
    values,
  );
}

async function mostRelevant(
  sql: Sql,
  semantic: SemanticSearch | undefined,
  question: string,
  scope: Scope | undefined,
  limit: number,
): Promise<{ scored: Scored[]; byMeaning: boolean }> {
  const matching = matchQuestion(sql, question);
  const [matched, byWords, meaning] = await Promise.all([
    matching,
    matching.then(({ matches }) => bestByWords(sql, matches, scope, limit)),
    semantic?.locate(question, scope && (() => vectorsIn(sql, scope))),
  ]);
  const finalists = await readFinalists(sql, matched.matches, byWords, meaning);
  meaning?.keepOnly(new Set(finalists.map(({ id }) => id)));
  return { scored: await rank(sql, finalists, matched, meaning, limit), byMeaning: meaning !== undefined };
}

/**
 * The best matches for a question, or with none, the newest memories on an asset: up to `limit` that can be served, and
 * as many that cannot.
 */
export async function search(
  sql: Sql,
  semantic: SemanticSearch | undefined,
  question: string | undefined,
  asset: Asset | undefined,
  limit: number,
): Promise<Found> {
  const scope: Scope | undefined = asset ? (bind) => onAsset(asset, bind) : undefined;
  const { scored, byMeaning } = question
    ? await mostRelevant(sql, semantic, question, scope, limit)
    : { scored: await newest(sql, scope, limit), byMeaning: false };
  const urns = scored.map(({ urn }) => urn);
  const memories = new Map((await loadMemories(sql, urns)).map(({ memory }) => [memory.urn, memory]));
  const ranked = scored.flatMap(({ urn, relevance }) => {
    const memory = memories.get(urn);
    return memory ? { memory, relevance: relevance && Math.round(relevance * 1000) / 1000 } : [];
  });
  return { ranked, byMeaning };
}
