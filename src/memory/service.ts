import type { Aspects } from "../datahub/aspects.ts";
import { outputsOf } from "../datahub/lineage.ts";
import { uniqueKeyTestedBy } from "../datahub/unique-tests.ts";
import type { Change } from "../events/event.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import type { ExportFilters, Imported, Input, MEMORY_OPERATIONS, Output } from "./api.ts";
import { amend } from "./checks/amend.ts";
import { type CheckJobs, createCheckJobs } from "./checks/jobs.ts";
import { vouchByCause } from "./decisions/by-cause.ts";
import { listCauses } from "./decisions/causes.ts";
import { forget } from "./decisions/forget.ts";
import { confirm, restore, restoreReturned } from "./decisions/single.ts";
import { adopt, followDocuments } from "./documents.ts";
import { liftDoubt, prepareReport, type Report, setDoubt, withdrawReports } from "./incidents.ts";
import { listMemories } from "./list.ts";
import { markWaiting } from "./lost.ts";
import { QUEUES } from "./model.ts";
import { MEMORY_RECORD, type MemoryRecord, restoreMemories } from "./rebuild.ts";
import type { SemanticSearch } from "./recall/embedding/semantic-search.ts";
import { recall } from "./recall/recall.ts";
import { reindexOutdated } from "./recall/search-index.ts";
import { record } from "./recording/record.ts";
import type { Doubt } from "./store/doubts.ts";
import { pruneHistory } from "./store/history.ts";
import { revisionsOf, standingReports } from "./store/memories.ts";
import { watchedAmong } from "./store/watches.ts";
import { exportMemories } from "./transfer/export.ts";
import { importMemories } from "./transfer/import.ts";
import { validate } from "./validation/on-request.ts";
import { startSweep, sweepDependents } from "./validation/sweep.ts";
import { type Depth, Validation } from "./validation/validation.ts";
import { revalidateWatchers } from "./validation/watchers.ts";
import { explainMemory } from "./views.ts";

type Calls = { [Name in keyof typeof MEMORY_OPERATIONS]: (input: Input<Name>) => Promise<Output<Name>> };

/** Everything that handlers and the server can do with memories. */
export interface Memories extends Calls {
  exportMemories(filters: ExportFilters): Promise<AsyncIterable<string>>;
  importMemories(text: string): Promise<Imported>;
  checks: CheckJobs;
  /** The entities among some changes that matter to any memory. */
  concernedBy(changes: Change[]): Promise<string[]>;
  revalidateWatchers(entities: string[]): Promise<void>;
  revalidate(memoryUrns: string[], depth: Depth): Promise<void>;
  followDocuments(urns: string[]): Promise<void>;
  startSweep(signal: AbortSignal): Promise<void>;
  sweepDependents(entities: string[]): Promise<void>;
  updateSearchIndex(): Promise<void>;
  /** Why recall is by words alone although a model is configured, if it is. */
  recallProblem(): string | undefined;
  prepareReport(report: Report): Promise<(sql: Sql) => Promise<void>>;
  withdrawReports(sql: Sql, urns: string[], cause: string): Promise<void>;
  standingReports(sql: Sql, before: Date): Promise<string[]>;
  setDoubt(sql: Sql, doubt: Doubt, entities: string[]): Promise<void>;
  liftDoubt(sql: Sql, incident: string): Promise<void>;
  pruneHistory(before: Date): Promise<void>;
}

/** The tables that a job writes, or that an assertion tests for a unique key. */
function tablesNamedBy(change: Change): string[] {
  try {
    if (change.aspectName === "assertionInfo")
      return [uniqueKeyTestedBy(change.aspect() as Aspects["assertionInfo"])?.dataset ?? []].flat();
    return outputsOf({ dataJobInputOutput: change.aspect() as Aspects["dataJobInputOutput"] });
  } catch {
    // The job itself is still looked up, and the sweep finds its tables.
    return [];
  }
}

async function concernedBy({ ledger }: Services, changes: Change[]): Promise<string[]> {
  const urns = new Set<string>();
  const jobs: [job: string, outputs: string[]][] = [];
  for (const change of changes) {
    urns.add(change.urn);
    if (change.aspectName === "dataJobInputOutput" || change.aspectName === "assertionInfo")
      jobs.push([change.urn, tablesNamedBy(change)]);
  }
  const watched = new Set(await watchedAmong(ledger, [...urns, ...jobs.flatMap(([, outputs]) => outputs)]));
  const writers = jobs.filter(([, outputs]) => outputs.some((output) => watched.has(output))).map(([job]) => job);
  return [...[...watched].filter((urn) => urns.has(urn)), ...writers];
}

export function createMemories(services: Services, semantic?: SemanticSearch): Memories {
  const { ledger, outbox, work } = services;
  outbox.records.register<MemoryRecord>("memory", {
    shape: MEMORY_RECORD,
    restore: (records) => restoreMemories(services, records),
    onLost: (urns) => work.mark(ledger, QUEUES.recheck, urns),
  });
  return {
    record: (input) => record(services, input),
    recall: (input) => recall(services, input, semantic),
    list: async (input) => {
      const page = await listMemories(services, input);
      return { ...page, memories: await markWaiting(services, page.memories) };
    },
    explain: async (input) =>
      (await markWaiting(services, [await explainMemory(services, input)]))[0] as Output<"explain">,
    causes: (input) => listCauses(services, input),
    validate: (input) => validate(services, input),
    confirm: (input) => confirm(services, input),
    restore: (input) => restore(services, input),
    confirmCause: (input) => vouchByCause(services, input, "confirmed"),
    restoreCause: (input) => vouchByCause(services, input, "restored"),
    exportMemories: (filters) => exportMemories(services, filters),
    importMemories: (text) => importMemories(services, text),
    restoreReturned: (input) => restoreReturned(services, input),
    amend: (input) => amend(services, input),
    checks: createCheckJobs(services),
    adopt: (input) => adopt(services, input),
    forget: (input) => forget(services, input),
    concernedBy: (changes) => concernedBy(services, changes),
    revalidateWatchers: (entities) => revalidateWatchers(services, entities),
    revalidate: async (urns, depth) => new Validation(services, depth).run(await revisionsOf(ledger, urns)),
    followDocuments: (urns) => followDocuments(services, urns),
    startSweep: (signal) => startSweep(services, signal),
    sweepDependents: (entities) => sweepDependents(services, entities),
    updateSearchIndex: () => reindexOutdated(ledger).then(() => semantic?.embedAll()),
    recallProblem: () => semantic?.problem,
    prepareReport: (report) => prepareReport(services, report),
    withdrawReports: (sql, urns, cause) => withdrawReports(services, sql, urns, cause),
    standingReports,
    setDoubt: (sql, doubt, entities) => setDoubt(services, sql, doubt, entities),
    liftDoubt: (sql, incident) => liftDoubt(services, sql, incident),
    pruneHistory: (before) => pruneHistory(ledger, before),
  };
}
