import { differenceBy } from "es-toolkit";
import type { Services } from "../jobs/services.ts";
import { REINGESTION_MS } from "../outbox/records.ts";
import { differsMaterially } from "./assess.ts";
import type { Memory } from "./memory.ts";
import { type Finding, identityOf } from "./rules/finding.ts";
import type { World } from "./rules/world.ts";

// Memories that DataHub has lost, because it was wiped or restored from its own backup.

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
export function isAwaitingCatalog(saved: Memory, judged: Memory, world: World): boolean {
  if (judged.findings[0]?.lasting) return false;
  const gained = differenceBy(judged.findings, saved.findings, identityOf);
  const shed = differenceBy(saved.findings, judged.findings, identityOf);
  return gained.some(isAbsence) || shed.some(({ urn }) => world.get(urn)?.state === "deleted");
}

/**
 * Sorts the lost among some judged memories. One that is `waiting` keeps its saved verdict, so that a wipe does not
 * expire every memory and notify every owner. One that is `returning` is saved as judged, and published again.
 */
export async function triageLost(
  { outbox, datahub }: Services,
  saved: Memory[],
  judged: Memory[],
  world: World,
): Promise<{ waiting: Set<string>; returning: string[] }> {
  const changed = judged.filter((memory, at) => differsMaterially(saved[at] as Memory, memory));
  // A memory that this replaces with a newer record has a new revision, so the verdict on its old state is not saved.
  await outbox.records.verify(changed.map(({ urn }) => urn));
  const since = await outbox.records.lostSince(saved.map(({ urn }) => urn));
  if (since.size === 0) return { waiting: new Set(), returning: [] };
  const documents = await datahub.read(since.keys(), []);
  const waits = (memory: Memory, at: number): boolean => {
    const lostAt = since.get(memory.urn);
    // A document that is still there must follow its verdict, whatever became of its record.
    if (lostAt === undefined || documents.has(memory.urn) || memory.document === "deleted") return false;
    if (Date.now() - lostAt > REINGESTION_MS) return false;
    return memory.origin === "adopted" || isAwaitingCatalog(memory, judged[at] as Memory, world);
  };
  const waiting = new Set(saved.filter(waits).map(({ urn }) => urn));
  const returning = [...since.keys()].filter((urn) => !waiting.has(urn));
  // GMS refuses a document whose properties it has no definition of.
  if (returning.length > 0) await outbox.defineVocabulary();
  return { waiting, returning };
}
