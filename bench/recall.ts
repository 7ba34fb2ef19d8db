// How often recall finds the right memory: by words alone, and with the default model. It downloads that model.
// The yardstick is a plain cosine search on each memory's title and text, with the same model and no floor.
//   npm run bench -- recall [--set tuning|held-out] [--misses]
import { readdirSync, readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { groupBy, mapValues, sumBy, uniq } from "es-toolkit";
import { parse } from "yaml";
import { createLogger } from "../src/base/log.ts";
import { loadConfig } from "../src/config/load.ts";
import { createContext } from "../src/daemon/context.ts";
import { openLedger } from "../src/ledger/ledger.ts";
import { openLocalModel } from "../src/memory/recall/embedding/local.ts";
import { SemanticSearch } from "../src/memory/recall/embedding/semantic-search.ts";
import { dot, normalise } from "../src/memory/recall/embedding/vectors.ts";
import { search } from "../src/memory/recall/search.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { column, entry, schema, table } from "../test/support/catalog.ts";

const { values } = parseArgs({
  options: { set: { type: "string", default: "tuning" }, misses: { type: "boolean", default: false } },
});
const LIMIT = 10;

interface Domain {
  memories: [memory: string, ...questions: string[]][];
  unanswerable: string[];
}

interface Placing {
  domain: string;
  method: string;
  /** Where the right memory came, from 0, or -1. Null for a question that has none. */
  place: number | null;
  served: number;
}

const tableUrn = (name: string): string => table(`warehouse.analytics.${name.split(".")[0]}`);
const urnOf = (name: string): string =>
  name.includes(".") ? column(tableUrn(name), name.split(".")[1]) : tableUrn(name);

function catalogOf(names: string[]): object[] {
  return Object.entries(groupBy(uniq(names), tableUrn)).map(([urn, some]) =>
    entry(urn, "schemaMetadata", schema(Object.fromEntries(some.map((name) => [name.split(".")[1] ?? "id", "TEXT"])))),
  );
}

async function judge(domain: string, { memories, unanswerable }: Domain): Promise<Placing[]> {
  const claims = memories.map(([memory, ...questions]) => {
    const [names, title, text] = memory.split(" | ") as [string, string, string];
    return { names: names.split(", "), title, text, questions };
  });
  const gms = await startSandbox({ proposals: catalogOf(claims.flatMap(({ names }) => names)) });
  const config = loadConfig(undefined, { ...process.env, VIGIL_DATAHUB_SERVER: gms.url });
  const [ledger, log] = [await openLedger({}), createLogger("warn")];
  const semantic = new SemanticSearch({ config, ledger, log });
  const { context, close } = createContext({ config, ledger, log, dryRun: false }, semantic);
  await context.outbox.defineVocabulary();
  const asked: [question: string, answer: string | null][] = unanswerable.map((question) => [question, null]);
  const { signal } = new AbortController();
  const model = await openLocalModel(config, signal);
  const embed = async (text: string) => normalise((await model.embed([text], signal))[0].vector);
  const plain: { urn: string; vector: Float32Array }[] = [];
  for (const { names, title, text, questions } of claims) {
    const { urn } = await context.memories.record({ title, text, dependsOn: names.map(urnOf) });
    plain.push({ urn, vector: await embed(title === text ? text : `${title}. ${text}`) });
    asked.push(...questions.map((question): [string, string] => [question, urn]));
  }
  await semantic.embedAll();
  if (semantic.problem) throw new Error(semantic.problem);
  const methods: Record<string, (q: string) => Promise<{ urn: string }[]>> = {
    async "plain cosine, no floor"(q) {
      const question = await embed(q);
      return plain.toSorted((a, b) => dot(question, b.vector) - dot(question, a.vector)).slice(0, LIMIT);
    },
    words: async (q) => (await search(ledger, undefined, q, undefined, LIMIT)).ranked.map(({ memory }) => memory),
    fused: async (q) => (await context.memories.recall({ q, limit: LIMIT })).memories,
  };
  const outcomes: Placing[] = [];
  for (const [method, find] of Object.entries(methods)) {
    for (const [question, answer] of asked) {
      const found = await find(question);
      const place = answer === null ? null : found.findIndex(({ urn }) => urn === answer);
      outcomes.push({ domain, method, place, served: found.length });
      if (values.misses && method === "fused" && (place ?? found.length) !== 0)
        console.log(`${domain}: ${question}: place ${place} of ${found.length}`);
    }
  }
  await Promise.all([model.close(), semantic.close(), close(), gms.close(), ledger.close()]);
  return outcomes;
}

function scoreOf(outcomes: Placing[]): object {
  const places = outcomes.flatMap(({ place }) => place ?? []);
  const unanswerable = outcomes.filter(({ place }) => place === null);
  return {
    questions: places.length,
    first: places.filter((place) => place === 0).length,
    "in five": places.filter((place) => place >= 0 && place < 5).length,
    unanswerable: unanswerable.length,
    "served for those": sumBy(unanswerable, ({ served }) => served),
  };
}

const folder = new URL(`recall/${values.set}/`, import.meta.url);
const outcomes: Placing[] = [];
for (const file of readdirSync(folder))
  outcomes.push(...(await judge(file.replace(".yml", ""), parse(readFileSync(new URL(file, folder), "utf8")))));
console.table(
  mapValues(
    groupBy(outcomes, ({ domain, method }) => `${domain}, ${method}`),
    scoreOf,
  ),
);
console.table(
  mapValues(
    groupBy(outcomes, ({ method }) => method),
    scoreOf,
  ),
);
