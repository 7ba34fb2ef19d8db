import { nameOf } from "../../datahub/urn.ts";
import { binder } from "../../ledger/binder.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { type Asset, onAsset } from "../assets.ts";
import { isServable, type Memory, type Stored } from "../memory.ts";

/** Each way of matching a question contributes at most this many candidates to the ranking. */
const CANDIDATES = 250;
const MAX_WORDS = 12;
const INDEXED_CHARACTERS = 100_000;

/** Postgres takes `db.orders` for a host name, `a/b` for a path and `<b>` for markup, and would not find their parts. */
function words(text: string): string {
  return text.slice(0, INDEXED_CHARACTERS).replace(/(?<!\d)\.|\.(?!\d)|[/<>@:&\\\p{Cc}\p{Cs}]/gu, " ");
}

const COUNT_WORDS = (rows: string, sign: string): string =>
  `insert into word_counts as counted select word, ${sign}count(*) from ${rows}, unnest(tsvector_to_array(words)) word
   group by word order by word collate "C" on conflict (word) do update set memories = counted.memories + excluded.memories`;

export async function unindex(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  await sql.query(
    `with gone as (delete from memory_search where urn = any ($1) returning words) ${COUNT_WORDS("gone", "-")}`,
    [urns],
  );
}

/** Deletes memories with their history, and the words that no other memory holds. */
export async function deleteMemories(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  await unindex(sql, urns);
  await sql.query("delete from memories where urn = any ($1)", [urns]);
  await sql.query("delete from word_counts where memories <= 0");
}

export async function index(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  const rows = memories.map((memory) => ({
    urn: memory.urn,
    title: words(memory.title),
    body: words(memory.text),
    names: words(memory.dependsOn.map(nameOf).join(" ")),
    depends_on: memory.dependsOn,
    withheld: !isServable(memory),
    recorded_at: new Date(memory.recordedAt),
  }));
  await sql.query(
    `with added as (
       insert into memory_search
       select urn, setweight(to_tsvector('english', title), 'A') || setweight(to_tsvector('english', body), 'B')
         || to_tsvector('english', names), depends_on, withheld, recorded_at
       from json_to_recordset($1) given (urn text, title text, body text, names text, depends_on text[], withheld bool, recorded_at timestamptz)
       returning words) ${COUNT_WORDS("added", "")}`,
    [JSON.stringify(rows)],
  );
}

export async function updateWithheld(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  await sql.query("update memory_search set withheld = not urn = any ($2) where urn = any ($1)", [
    memories.map(({ urn }) => urn),
    memories.filter(isServable).map(({ urn }) => urn),
  ]);
}

/** A word of a question, as a tsquery, and how many memories hold it. */
interface Term {
  word: string;
  query: string;
  memories: number;
}

/** The words of a question that any memory holds, rarest first. */
async function termsOf(sql: Sql, question: string): Promise<Term[]> {
  const rows = await sql.query<Omit<Term, "query">>(
    `select word, memories from word_counts
     where word = any (tsvector_to_array(to_tsvector('english', $1))) and memories > 0 order by memories, word limit ${MAX_WORDS}`,
    [words(question)],
  );
  return rows.map((row) => ({ ...row, query: `'${row.word.replace(/['\\]/g, "$&$&")}'` }));
}

/** SQL that keeps the memories that hold every word of some text. */
export function matchingAll(text: string, bind: (value: unknown) => string): string {
  return `words @@ plainto_tsquery('english', ${bind(words(text))})`;
}

/** A word that half the memories hold cannot be ranked in full, so common words only choose candidates together. */
function candidateQueries(terms: Term[]): string[] {
  const rare = terms.filter((term) => term.memories <= CANDIDATES).map((term) => term.query);
  const common = terms.slice(rare.length).map((term) => term.query);
  const together = [...new Set([1, 2, 3, common.length])].filter((size) => size > 0 && size <= common.length);
  return [...rare, ...together.map((size) => common.slice(0, size).join(" & "))];
}

/**
 * The best matches for a question: up to `limit` that can be served, and as many that cannot, so that neither crowds out
 * the other. Rarer words weigh more, and not every word need match.
 */
export async function search(
  sql: Sql,
  question: string | undefined,
  asset: Asset | undefined,
  limit: number,
): Promise<Stored[]> {
  const terms = question ? await termsOf(sql, question) : [];
  if (question && terms.length === 0) return [];
  const { values, bind } = binder();
  const anyWord = (): string => `${bind(terms.map((term) => term.query).join(" | "))}::tsquery`;
  const from = "select urn, words, withheld, recorded_at from memory_search where";
  const candidates = asset
    ? [`${from} ${onAsset(asset, bind)} ${question ? `and words @@ ${anyWord()}` : ""}`]
    : candidateQueries(terms).flatMap((query, at) => {
        const matching = `${from} words @@ ${bind(query)}::tsquery`;
        const rare = (terms[at]?.memories ?? Number.POSITIVE_INFINITY) <= CANDIDATES;
        return rare
          ? [matching]
          : [`${matching} and not withheld limit ${CANDIDATES}`, `${matching} and withheld limit ${limit}`];
      });
  const weight = (term: Term): string =>
    `(words @@ ${bind(term.query)}::tsquery)::int * ${Math.log(1 + 1e6 / term.memories)}`;
  const score = question ? `${terms.map(weight).join(" + ")} + ts_rank(words, ${anyWord()}, 1)` : "0";
  return sql.query(
    `with scored as (
       select distinct on (urn) urn, withheld, recorded_at, ${score} as score from ((${candidates.join(") union all (")})) candidate
     ), placed as (
       select urn, score, row_number() over (partition by withheld order by score desc, recorded_at desc, urn) as place from scored
       where not withheld or not exists (select from memories where memories.urn = scored.urn and superseded)
     ) select body as memory, revision from placed join memories using (urn) where place <= ${bind(limit)} order by score desc, place`,
    values,
  );
}
