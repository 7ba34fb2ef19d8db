import { chunk, keyBy, range, uniq } from "es-toolkit";
import { digest } from "../../src/base/digest.ts";
import { createLogger } from "../../src/base/log.ts";
import { parseConfig } from "../../src/config/load.ts";
import { createContext } from "../../src/daemon/context.ts";
import { type Intent, proposalsFor } from "../../src/datahub/intent.ts";
import type { Upsert } from "../../src/datahub/proposals.ts";
import { VOCABULARY } from "../../src/datahub/vocabulary.ts";
import { type Ledger, openLedger } from "../../src/ledger/ledger.ts";
import { commit } from "../../src/memory/commit.ts";
import { type Memory, newMemory } from "../../src/memory/model.ts";
import { loadMemories } from "../../src/memory/store/memories.ts";
import { Validation } from "../../src/memory/validation/validation.ts";
import { PUBLISH } from "../../src/outbox/outbox.ts";
import { markPublished } from "../../src/outbox/store.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../src/sandbox/server.ts";
import { column, entry, user } from "../../test/support/catalog.ts";
import { startPostgres } from "../../test/support/services/postgres.ts";
import { startRedis } from "../../test/support/services/redis.ts";
import { CHAIN, prose, randoms, tableEntries, tableUrn } from "./catalog.ts";

export const MEMORIES_PER_TABLE = 5;

export const memoryUrn = (index: number): string => `urn:li:document:vigil-memory-${digest(index)}`;

/** The first of a table's memories rests on all of it, and the others on a column each. */
export function memoryAt(index: number, tables: number): Memory {
  const random = randoms(index + 1);
  const on = tableUrn(Math.min(Math.floor(index / MEMORIES_PER_TABLE), tables));
  const place = index < tables * MEMORIES_PER_TABLE ? index % MEMORIES_PER_TABLE : 0;
  const claim = {
    title: prose(random, 5),
    text: prose(random, 40),
    dependsOn: [place === 0 ? on : column(on, `col_${place}`)],
  };
  return newMemory(
    { ...claim, urn: memoryUrn(index), origin: "recorded", withdraw: true, recordedBy: user("agent") },
    Date.now() - index,
  );
}

export interface EstateOptions {
  memories: number;
  /** Further memories, all on one further table. */
  crowd?: number;
  sandbox?: SandboxOptions;
  /** Stores every memory in the ledger by a quicker way, and names the only ones to judge and put in the sandbox. */
  prefill?(ledger: Ledger): Promise<number[]>;
}

/** Real Postgres and Redis, and a sandbox in this process, all holding the same memories. */
export interface Estate {
  tables: number;
  gms: Sandbox;
  ledger: Ledger;
  /** For `spawnDaemon`. */
  settings: object;
  /** Keeps daemons from sweeping, which they do at start and then hourly, or lets them again. */
  holdSweep(held: boolean): Promise<void>;
  close(): Promise<void>;
}

/** Records through the product's own code, a thousand at a time. What it would publish is loaded, which makes no events. */
async function record(ledger: Ledger, gms: Sandbox, tables: number, all: number[]): Promise<void> {
  const config = parseConfig({ datahub: { server: gms.url } });
  const { context, close } = createContext({ config, ledger, log: createLogger("warn"), dryRun: false });
  const preload = (intents: Intent[]): Promise<void> => {
    const proposals = intents.flatMap((intent) => proposalsFor(intent, undefined)) as Upsert[];
    return gms.preload(proposals.map(({ urn, aspect, value }) => entry(urn, aspect, value)));
  };
  await preload(VOCABULARY);
  for (const indexes of chunk(all, 1000)) {
    const validation = new Validation(context, "retrace");
    const memories = await validation.judge(indexes.map((index) => memoryAt(index, tables)));
    const prefilled = keyBy(await loadMemories(ledger, indexes.map(memoryUrn)), ({ memory }) => memory.urn);
    await ledger.transaction((sql) =>
      commit(
        context,
        sql,
        memories.map((memory) => ({ stored: prefilled[memory.urn], memory, action: "recorded" })),
        validation,
      ),
    );
    const staged = await context.outbox.load(await context.work.takeAll(PUBLISH));
    await Promise.all([markPublished(ledger, staged), preload(staged.flatMap(({ intents }) => intents))]);
  }
  await close();
  await ledger.query("truncate due_work");
}

/** With 100,000 memories this takes over a minute, and needs `--max-old-space-size=8192`. */
export async function startEstate({ memories, crowd = 0, sandbox = {}, prefill }: EstateOptions): Promise<Estate> {
  const [postgres, redis] = await Promise.all([startPostgres({ fsync: true }), startRedis()]);
  const ledger = await openLedger({ postgres: { url: postgres.url } });
  const tables = Math.ceil(memories / MEMORIES_PER_TABLE);
  const chosen = await prefill?.(ledger);
  const chains = chosen?.map((index) => Math.floor(index / MEMORIES_PER_TABLE / CHAIN) * CHAIN);
  const catalog = (chains ? uniq(chains).flatMap((first) => range(first, first + CHAIN)) : range(tables + 1)).flatMap(
    tableEntries,
  );
  const gms = await startSandbox({ ...sandbox, latencyMs: 0, proposals: [...catalog, ...(sandbox.proposals ?? [])] });
  await record(ledger, gms, tables, chosen ?? range(tables * MEMORIES_PER_TABLE + crowd));
  gms.costs.latencyMs = sandbox.latencyMs ?? 0;
  // New statistics could change a plan, and so which memories a question finds.
  await ledger.query(prefill ? "vacuum" : "vacuum analyze");
  await ledger.query("checkpoint");
  const kafka = sandbox.kafka && {
    brokers: sandbox.kafka,
    group_id: `vigil-${Date.now()}`,
    topics: { changes: sandbox.topic },
  };
  return {
    tables,
    gms,
    ledger,
    settings: { datahub: { server: gms.url }, postgres: { url: postgres.url }, redis: { url: redis.url }, kafka },
    async holdSweep(held) {
      await ledger.query("delete from due_work where handler = 'sweep'");
      // A key that belongs to a job that does not exist is never queued.
      if (held)
        await ledger.query(
          "insert into due_work (handler, key, due_at, job_id) values ('sweep', 'tick', now() + interval '1 day', gen_random_uuid())",
        );
    },
    async close() {
      await Promise.all([gms.close(), ledger.close()]);
      await Promise.all([postgres.stop(), redis.stop()]);
    },
  };
}
