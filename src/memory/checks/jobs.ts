import { isEqual } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import { commit, type MemoryUpdate } from "../commit.ts";
import type { Memory, Stored } from "../model.ts";
import { lockMemories } from "../store/memories.ts";
import { type CheckRun, CheckRunner } from "./execute.ts";
import { CHECK_QUEUES, checkIdOf, withCheckFindings } from "./model.ts";
import { stepAfter } from "./schedule.ts";
import { dueQueries, loadSharers, loadStates, requestRunsOn, type Sharer, saveResults } from "./store.ts";
import { awaitDates } from "./track.ts";

/** A job starts no further query after this long. What is left is still due, and goes into the next job. */
const JOB_MS = 5 * 60_000;

/** What handlers do with dates and checks. */
export interface CheckJobs {
  /** Gives a job to each connection that has checks due, so that a hung warehouse holds up only its own. */
  schedule(): Promise<void>;
  run(connection: string): Promise<void>;
  /** Brings forward the checks of the memories that depend on entities which have changed. */
  noteChanges(entities: string[]): Promise<void>;
  expire(memoryUrns: string[]): Promise<void>;
}

/** Tables that no connection serves share a job, which finds that their checks cannot run. */
function connectionIdOf({ warehouses }: Services, table: string): string {
  return warehouses.connectionOf(table)?.id ?? "none";
}

async function saveChanged(services: Services, sql: Sql, judged: { stored: Stored; memory: Memory }[]): Promise<void> {
  const revisions = judged
    .filter(({ stored, memory }) => !isEqual(stored.memory, memory))
    .map((revision): MemoryUpdate => ({ ...revision, action: "validated" }));
  await commit(services, sql, revisions);
}

/** Saves runs and the verdicts that follow. A run counts for nothing if its check has since been replaced or run again. */
async function conclude(services: Services, ran: (Sharer & { run: CheckRun })[]): Promise<void> {
  const { ledger, config, log } = services;
  const urns = ran.map(({ memory }) => memory.urn);
  await ledger.transaction(async (sql) => {
    const locked = new Map((await lockMemories(sql, urns)).map((stored) => [stored.memory.urn, stored]));
    const [states, now] = [await loadStates(sql, urns), Date.now()];
    const results = ran.flatMap((one) => {
      const { urn } = one.memory;
      const [stored, state] = [locked.get(urn), states.get(urn)];
      const check = stored?.memory.check;
      if (!check || state?.checkId !== checkIdOf(one.memory.check) || state.ranAt !== one.ranAt) return [];
      const step = stepAfter({ ...check, streak: state.streak }, one.run, now, config.memories.checks);
      if (one.run.outcome === "unknown" && state.streak?.outcome !== "unknown")
        log.warn({ urn, cause: one.run.why }, "a memory's check could not be run");
      const memory = withCheckFindings({ ...stored.memory, check: { ...check, failingSince: step.failingSince } }, now);
      return { saved: { ...one, step }, judged: { stored, memory } };
    });
    await saveResults(
      sql,
      results.map(({ saved }) => saved),
      now + config.memories.checks.retry_after,
    );
    await saveChanged(
      services,
      sql,
      results.map(({ judged }) => judged),
    );
  });
}

async function runDue(services: Services, connection: string): Promise<void> {
  const { ledger, warehouses } = services;
  const [runner, started] = [new CheckRunner(warehouses), performance.now()];
  for (const { queryId, table } of await dueQueries(ledger, Date.now())) {
    if (connectionIdOf(services, table) !== connection) continue;
    if (performance.now() - started > JOB_MS) return;
    const sharers = await loadSharers(ledger, queryId);
    const runs = await runner.run(sharers.map(({ memory }) => memory.check));
    await conclude(
      services,
      sharers.map((sharer, at) => ({ ...sharer, run: runs[at] as CheckRun })),
    );
  }
}

/** It reads nothing from DataHub, because no change there can move a date. */
function expire(services: Services, urns: string[]): Promise<void> {
  return services.ledger.transaction(async (sql) => {
    const judged = (await lockMemories(sql, urns)).map((stored) => ({
      stored,
      memory: withCheckFindings(stored.memory, Date.now()),
    }));
    await saveChanged(services, sql, judged);
    await awaitDates(
      services,
      sql,
      judged.map(({ memory }) => memory),
    );
  });
}

export function createCheckJobs(services: Services): CheckJobs {
  const { ledger, work, config } = services;
  const isAllowed = config.warehouses.some(({ allow_checks }) => allow_checks);
  return {
    async schedule() {
      const connections = (await dueQueries(ledger, Date.now())).map(({ table }) => connectionIdOf(services, table));
      await work.mark(ledger, CHECK_QUEUES.run, connections);
    },
    run: (connection) => runDue(services, connection),
    async noteChanges(entities) {
      if (isAllowed) await requestRunsOn(ledger, entities, config.memories.checks.retry_after);
    },
    expire: (urns) => expire(services, urns),
  };
}
