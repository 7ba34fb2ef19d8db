import { differenceBy } from "es-toolkit";
import { REINGESTION_MS } from "../outbox/records.ts";
import type { Services } from "../services.ts";
import type { MemoryView } from "./api.ts";
import type { Memory } from "./model.ts";
import type { CatalogView } from "./rules/catalog-view.ts";
import { type Finding, identityOf } from "./rules/finding.ts";
import { differsMaterially } from "./validation/assess.ts";

// Memories that DataHub has lost, because it was wiped or restored from its own backup.

const WAITING =
  "DataHub has lost this memory, as it does when it is rebuilt. It keeps its last status, and is published again once what it rests on has been ingested.";

const ABSENCES = new Set<Finding["kind"]>([
  "deleted",
  "schema-missing",
  "input-removed",
  "output-removed",
  "derivation-changed",
]);

/** Whether a finding says only that something is not in the catalog. */
function isAbsence({ kind, after }: Finding): boolean {
  return ABSENCES.has(kind) || (kind === "redefined" && !after);
}

/** Whether a lost memory has gained or shed a finding only because the catalog is not whole yet. */
export function isAwaitingCatalog(saved: Memory, judged: Memory, view: CatalogView): boolean {
  if (judged.findings[0]?.lasting) return false;
  const gained = differenceBy(judged.findings, saved.findings, identityOf);
  const shed = differenceBy(saved.findings, judged.findings, identityOf);
  return gained.some(isAbsence) || shed.some(({ urn }) => view.get(urn)?.state === "deleted");
}

/**
 * Sorts the lost among some judged memories. One that is `waiting` keeps its saved verdict, so that a wipe does not
 * expire every memory and notify every owner. One that is `returning` is saved as judged, and published again. A dry run
 * sorts them in the same way, and notes nothing.
 */
export async function triageLost(
  { outbox, datahub }: Services,
  saved: Memory[],
  judged: Memory[],
  view: CatalogView,
  dryRun: boolean,
): Promise<{ waiting: Set<string>; returning: string[] }> {
  const changed = judged.filter((memory, at) => differsMaterially(saved[at] as Memory, memory));
  const urns = changed.map(({ urn }) => urn);
  // A memory that this replaces with a newer record has a new revision, so the verdict on its old state is not saved.
  if (!dryRun) await outbox.records.verify(urns);
  const since = await outbox.records.lostSince(saved.map(({ urn }) => urn));
  for (const [urn, state] of dryRun ? await outbox.records.compare(urns) : [])
    if (state === "lost" && !since.has(urn)) since.set(urn, Date.now());
  if (since.size === 0) return { waiting: new Set(), returning: [] };
  const documents = await datahub.read(since.keys(), []);
  const waits = (memory: Memory, at: number): boolean => {
    const lostAt = since.get(memory.urn);
    // A document that is still there must follow its verdict, whatever became of its record.
    if (lostAt === undefined || documents.has(memory.urn) || memory.document === "deleted") return false;
    if (Date.now() - lostAt > REINGESTION_MS) return false;
    return memory.origin === "adopted" || isAwaitingCatalog(memory, judged[at] as Memory, view);
  };
  const waiting = new Set(saved.filter(waits).map(({ urn }) => urn));
  const returning = [...since.keys()].filter((urn) => !waiting.has(urn));
  // GMS refuses a document whose properties it has no definition of.
  if (returning.length > 0 && !dryRun) await outbox.defineVocabulary();
  return { waiting, returning };
}

/** Marks the views of memories that DataHub has lost and that are not published again yet. */
export async function markWaiting<View extends MemoryView>({ outbox }: Services, views: View[]): Promise<View[]> {
  const since = await outbox.records.lostSince(views.map(({ urn }) => urn));
  return views.map((view) => (since.has(view.urn) ? { ...view, waiting: WAITING } : view));
}
