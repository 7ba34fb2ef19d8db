// Recall's time and memory with the default model, which it downloads, and by words alone.
//   npm run bench -- recall-speed [--memories 100000] [--questions 500]
// The model embeds 200 memories, and the other vectors are mixtures of theirs. The ledger holds every memory, but only
// those that the questions find are judged and put in the sandbox.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { chunk, intersection, mean, range, round, sum } from "es-toolkit";
import { createLogger } from "../src/base/log.ts";
import { parseConfig } from "../src/config/load.ts";
import type { Ledger } from "../src/ledger/ledger.ts";
import { claimOf } from "../src/memory/model.ts";
import { Embedder } from "../src/memory/recall/embedding/embedder.ts";
import { SemanticSearch } from "../src/memory/recall/embedding/semantic-search.ts";
import { saveVectors } from "../src/memory/recall/embedding/vector-store.ts";
import { combine, normalise } from "../src/memory/recall/embedding/vectors.ts";
import { search } from "../src/memory/recall/search.ts";
import { index } from "../src/memory/recall/search-index.ts";
import { insertMemories } from "../src/memory/store/memories.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { prose, randoms } from "./support/catalog.ts";
import { MEMORIES_PER_TABLE, memoryAt, startEstate } from "./support/estate.ts";
import { drained, spread, until } from "./support/timing.ts";

const { values } = parseArgs({
  options: { memories: { type: "string", default: "100000" }, questions: { type: "string", default: "500" } },
});
const count = Number(values.memories);
const tables = Math.ceil(count / MEMORIES_PER_TABLE);
const random = randoms(99);
const questions = range(Number(values.questions)).map(() => `How do I ${prose(random, 2 + Math.floor(random() * 6))}?`);
const config = parseConfig({});
const { signal } = new AbortController();

async function fill(ledger: Ledger): Promise<Map<string, number>> {
  const embedder = await Embedder.open(config, signal);
  const real = await embedder.embedMemories(
    range(200).map((at) => memoryAt(at, tables)),
    signal,
  );
  await embedder.close();
  const pick = () => real[Math.floor(random() * real.length)];
  const places = new Map<string, number>();
  for (const indexes of chunk(range(count), 5000)) {
    const memories = indexes.map((at) => memoryAt(at, tables));
    for (const [at, { urn }] of memories.entries()) places.set(urn, indexes[at] as number);
    await insertMemories(ledger, memories);
    await index(ledger, memories);
    const embedded = memories.map((memory) => ({
      urn: memory.urn,
      claim: claimOf(memory),
      vector: normalise(combine([1, pick().vector], [0.7, pick().vector], [-0.7, pick().vector])),
      words: pick().words,
    }));
    await saveVectors(ledger, embedder, embedded);
  }
  await ledger.query("vacuum analyze");
  return places;
}

/** The share of the ten closest vectors that the first pass finds. */
async function firstPassRecall(ledger: Ledger, semantic: SemanticSearch): Promise<number> {
  const rows = await ledger.query<{ id: number; vector: Uint8Array }>("select id::float8, vector from memory_vectors");
  const shares: number[] = [];
  for (const question of questions.slice(0, 20)) {
    const meaning = await semantic.locate(question);
    if (!meaning) throw new Error(semantic.problem ?? "the model did not answer");
    const exact = rows.map(({ id, vector }) => ({ id, similarity: meaning.similarityTo(vector) }));
    const closest = exact.sort((a, b) => b.similarity - a.similarity).slice(0, 10);
    shares.push(
      intersection(
        closest.map(({ id }) => id),
        meaning.nearest,
      ).length / closest.length,
    );
  }
  return round(mean(shares), 2);
}

async function memoriesFound(ledger: Ledger): Promise<number[]> {
  const places = await fill(ledger);
  const semantic = new SemanticSearch({ config, ledger, log: createLogger("warn") });
  await semantic.embedAll();
  console.log(`The first pass finds ${await firstPassRecall(ledger, semantic)} of the ten closest vectors.`);
  const found = new Set<number>();
  for (const question of questions)
    for (const way of [semantic, undefined])
      for (const { memory } of (await search(ledger, way, question, undefined, 10)).ranked)
        found.add(places.get(memory.urn) as number);
  await semantic.close();
  return [...found];
}

const proc = (pid: number, file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");
const childrenOf = (pid: number): number[] => proc(pid, `task/${pid}/children`).split(" ").filter(Boolean).map(Number);
const residentMb = (pid: number): number => Math.round(Number(/VmRSS:\s*(\d+)/.exec(proc(pid, "status"))?.[1]) / 1024);
const statOf = (pid: number): number[] => proc(pid, "stat").split(") ")[1]?.split(" ").map(Number) ?? [];
/** User and system time, with that of the children that have ended, come in hundredths of a second. */
const cpuMs = (pid: number): number => 10 * sum(statOf(pid).slice(11, 15));

const estate = await startEstate({ memories: count, prefill: memoriesFound });
await estate.holdSweep(true);
const rows: Record<string, object> = {};
for (const provider of ["local", "off"]) {
  const daemon = await spawnDaemon(
    { ...estate.settings, embeddings: { provider } },
    { nodeArgs: process.env.BENCH_NODE_ARGS?.split(" ") },
  );
  await drained(estate);
  const pid = daemon.child.pid as number;
  const [backend] = await estate.ledger.query<{ pid: number }>("select pg_backend_pid() as pid");
  const postmaster = statOf(backend?.pid as number)[1] as number;
  const parts = {
    daemon: () => [pid],
    model: () => childrenOf(pid),
    Postgres: () => [postmaster, ...childrenOf(postmaster)],
    "sandbox and client": () => [process.pid],
  };
  const ask = (run: number) => daemon.call("recall", { q: questions[run % questions.length] });
  await until(async () => (await ask(0)).byMeaning === (provider === "local"));
  const served: number[] = [];
  const cpu = (): number[] => Object.values(parts).map((pids) => sum(pids().map(cpuMs)));
  const before = cpu();
  const times = await spread(2 * questions.length, async (run) => {
    const answer = await ask(run);
    if (!answer.verified || answer.byMeaning !== (provider === "local")) throw new Error(JSON.stringify(answer));
    served.push(answer.memories.length);
  });
  const used = cpu().map((ms, at) => [
    `${Object.keys(parts)[at]} CPU ms`,
    round((ms - (before[at] as number)) / served.length, 1),
  ]);
  rows[provider === "off" ? "words" : "fused"] = {
    "p50 ms": times.p50,
    "p99 ms": times.p99,
    served: round(mean(served), 1),
    ...Object.fromEntries(used),
    "daemon MB": residentMb(pid),
    "model MB": sum(parts.model().map(residentMb)),
  };
  await daemon.stop();
}
const [size] = await estate.ledger.query<{ mb: number }>(
  "select (pg_total_relation_size('memory_vectors') / 1e6)::int as mb",
);
const unjudged = await estate.ledger.query("select from memory_search where withheld");
await estate.close();
if (unjudged.length > 0) console.log(`${unjudged.length} memories were found that the sandbox lacks, which adds work.`);
console.table(rows);
console.log(`The vectors take ${size?.mb} MB in the ledger.`);
