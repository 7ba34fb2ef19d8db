import { nameOf } from "../../datahub/urn.ts";
import type { Ledger, Sql } from "../../ledger/ledger.ts";
import { isServable, type Memory } from "../memory.ts";
import { lockMemories } from "../store.ts";
import { termsOf } from "./words.ts";

/** Format 1 was Postgres's own parse of the text. */
const FORMAT = 2;
const INDEXED_CHARACTERS = 100_000;
/** A tsvector holds at most a megabyte. */
const MAX_TERMS = 20_000;
const REINDEX_BATCH = 200;

/** The row of `word_counts` that counts every memory. */
export const ALL_MEMORIES = "";

/** Terms hold only letters, digits and points, so they need no escaping. Those of the title have weight A. */
function tsvectorOf({ title, text, dependsOn }: Memory): string {
  const [titled, named, written] = [title, dependsOn.map(nameOf).join(" "), text].map((part) =>
    termsOf(part.slice(0, INDEXED_CHARACTERS)),
  ) as [string[], string[], string[]];
  const inTitle = new Set(titled);
  return [...new Set([...titled, ...named, ...written])]
    .slice(0, MAX_TERMS)
    .map((term) => `'${term}':1${inTitle.has(term) ? "A" : ""}`)
    .join(" ");
}

const COUNT_WORDS = (rows: string, sign: string): string =>
  `insert into word_counts as counted
   select word, ${sign}count(*) from ${rows}, unnest(array_append(tsvector_to_array(words), '${ALL_MEMORIES}')) word
   group by word order by word collate "C" on conflict (word) do update set memories = counted.memories + excluded.memories`;

/** Removes their vectors too. */
export async function unindex(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  await sql.query(
    `with gone as (delete from memory_search where urn = any ($1) returning words) ${COUNT_WORDS("gone", "-")}`,
    [urns],
  );
}

/** Deletes memories with their history and vectors, and the words that no other memory holds. */
export async function deleteMemories(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  await unindex(sql, urns);
  await sql.query("delete from memories where urn = any ($1)", [urns]);
  await sql.query("delete from word_counts where memories <= 0");
}

/** Makes memories searchable by their words, and lists them as waiting for a vector. */
export async function index(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  const rows = memories.map((memory) => ({
    urn: memory.urn,
    words: tsvectorOf(memory),
    depends_on: memory.dependsOn,
    withheld: !isServable(memory),
    recorded_at: new Date(memory.recordedAt),
  }));
  await sql.query(
    `with added as (
       insert into memory_search (urn, words, depends_on, withheld, recorded_at, format)
       select urn, words::tsvector, depends_on, withheld, recorded_at, ${FORMAT}
       from json_to_recordset($1) given (urn text, words text, depends_on text[], withheld bool, recorded_at timestamptz)
       returning urn, words, recorded_at
     ), waiting as (insert into memory_vectors (urn, recorded_at) select urn, recorded_at from added)
     ${COUNT_WORDS("added", "")}`,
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

/** Indexes again the memories that an earlier version indexed, which it may still be doing during a rolling upgrade. */
export async function reindexOutdated(ledger: Ledger): Promise<void> {
  for (;;) {
    const outdated = await ledger.query<{ urn: string }>(
      `select urn from memory_search where format < ${FORMAT} order by format limit ${REINDEX_BATCH}`,
    );
    if (outdated.length === 0) return;
    const urns = outdated.map(({ urn }) => urn);
    await ledger.transaction(async (sql) => {
      const stored = await lockMemories(sql, urns);
      await unindex(sql, urns);
      await index(
        sql,
        stored.map(({ memory }) => memory),
      );
    });
  }
}
