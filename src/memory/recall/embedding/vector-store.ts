import type { Ledger, Sql } from "../../../ledger/ledger.ts";
import type { Memory } from "../../model.ts";
import type { Embedder } from "./embedder.ts";
import type { Embedding } from "./model.ts";
import { combine, dequantise, quantise, SIGNATURE_BYTES, signatureOf } from "./vectors.ts";
import { packWords } from "./word-vectors.ts";

// A vector's id is the time at which it was saved, in microseconds. Unlike a sequence, that does not go back when the
// ledger is restored from a backup, so a replica can always ask for the vectors after the last one that it has.
const NOW = "(extract(epoch from clock_timestamp()) * 1e6)::bigint";

const ID_BYTES = 8;
const DISCARD_BATCH = 1000;

export interface Waiting {
  memory: Memory;
  claim: string;
}

/** It has no vector if the model refused the memory. */
export interface Embedded extends Partial<Embedding> {
  urn: string;
  claim: string;
}

const WAITING = "select urn from memory_vectors where model is null order by recorded_at desc limit $1";

/** Counts no further than `most`. */
export async function countWaiting(sql: Sql, most: number): Promise<number> {
  return (await sql.query<{ count: number }>(`select count(*)::int from (${WAITING}) waiting`, [most]))[0]?.count ?? 0;
}

/** The newest of the memories that have no vector yet. */
export function loadWaiting(sql: Sql, count: number): Promise<Waiting[]> {
  return sql.query(`select body as memory, claim from memories where urn = any (array(${WAITING}))`, [count]);
}

/** Leaves out a memory that has been edited or forgotten meanwhile, or is being. */
export function saveVectors(
  ledger: Ledger,
  { id, neutral }: Pick<Embedder, "id" | "neutral">,
  embedded: Embedded[],
): Promise<void> {
  const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64");
  const rows = embedded.map(({ urn, claim, vector, words }, place) => ({
    urn,
    claim,
    place,
    signature: vector && base64(signatureOf(combine([1, vector], [-1, neutral]))),
    vector: vector && base64(quantise(vector)),
    words: words?.length ? base64(packWords(words)) : null,
  }));
  return ledger.transaction(async (sql) => {
    // Ids must be committed in order, or a replica could pass over one that is still to appear.
    await sql.query("select pg_advisory_xact_lock(hashtext('vigil.vectors'))");
    await sql.query(
      `with held as materialized (
         select given.* from json_to_recordset($2) given (urn text, claim text, place int, signature text, vector text, words text),
           lateral (select model from memory_vectors where urn = given.urn collate "C" for update skip locked) locked
         where model is null and claim = (select claim from memories where urn = given.urn collate "C")
       ), next as materialized (select greatest(max(id) + 1, ${NOW}) as id from memory_vectors)
       update memory_vectors set model = $1, id = next.id + place,
         signature = decode(held.signature, 'base64'), vector = decode(held.vector, 'base64'),
         word_signatures = decode(held.words, 'base64')
       from next, held where memory_vectors.urn = held.urn collate "C"`,
      [id, JSON.stringify(rows)],
    );
  });
}

/** Makes memories wait for a vector again if another model made theirs more than `ageMs` ago. */
export async function discardOtherModels(sql: Sql, model: string, ageMs: number): Promise<void> {
  for (let count = DISCARD_BATCH; count === DISCARD_BATCH; ) {
    const discarded = await sql.query(
      `update memory_vectors set model = null, id = null, signature = null, vector = null, word_signatures = null
       where urn = any (array(
         select urn from memory_vectors where (model < $1 or model > $1) and id < ${NOW} - $2::bigint * 1000
         limit ${DISCARD_BATCH} for update skip locked)) returning id`,
      [model, Math.floor(ageMs)],
    );
    count = discarded.length;
  }
}

/** The next signatures after an id, in order. They come as one value, which is far cheaper to read than rows. */
export async function signaturesAfter(
  sql: Sql,
  model: string,
  after: number,
  count: number,
): Promise<{ id: number; signature: Uint8Array }[]> {
  const [row] = await sql.query<{ packed: Uint8Array | null }>(
    `select string_agg(float8send(id) || signature, '' order by id) as packed from (
       select id, signature from memory_vectors where id > $2 and model = $1 and signature is not null order by id limit $3) page`,
    [model, after, count],
  );
  const packed = row?.packed ?? new Uint8Array();
  const view = new DataView(packed.buffer, packed.byteOffset, packed.length);
  const size = ID_BYTES + SIGNATURE_BYTES;
  return Array.from({ length: packed.length / size }, (_, at) => ({
    id: view.getFloat64(at * size),
    signature: packed.subarray(at * size + ID_BYTES, (at + 1) * size),
  }));
}

export async function loadVectors(sql: Sql, ids: number[]): Promise<Float32Array[]> {
  const query = "select vector from memory_vectors where id = any ($1::bigint[])";
  return (await sql.query<{ vector: Uint8Array }>(query, [ids])).map(({ vector }) => dequantise(vector));
}

/** By the id of each memory's vector. A memory whose words have no vectors is left out. */
export async function loadWordSignatures(sql: Sql, ids: number[]): Promise<Map<number, Uint8Array>> {
  const rows = await sql.query<{ id: number; word_signatures: Uint8Array }>(
    "select id::float8, word_signatures from memory_vectors where id = any ($1::bigint[]) and word_signatures is not null",
    [ids],
  );
  return new Map(rows.map(({ id, word_signatures }) => [id, word_signatures]));
}
