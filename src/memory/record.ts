import { isEqual } from "es-toolkit";
import { digest } from "../base/digest.ts";
import { InputError, UnavailableError } from "../base/errors.ts";
import { resourceUrn } from "../datahub/resources.ts";
import type { Services } from "../jobs/services.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Input, Output } from "./api.ts";
import { proveRecording } from "./checks/prove.ts";
import { commit, type Revision } from "./commit.ts";
import { requireDependencies } from "./dependencies.ts";
import { claimOf, type Memory, memoryStatus, newMemory, type Stored, withdrawal } from "./memory.ts";
import { rebuild } from "./rebuild.ts";
import { worstFirst } from "./rules/finding.ts";
import { forgottenAmong, revisionsOf } from "./store.ts";
import { Validation } from "./validation.ts";
import { requireMemory, summaryOf, viewOf } from "./views.ts";

/** Someone else saved the memory between our reading it and our saving it. */
export class RaceError extends UnavailableError {
  override name = "RaceError";
  override message = "the memory keeps changing: try again";
}

const RACES_TOLERATED = 5;

/** Time for a request to publish by itself, before the outbox's job does it too. */
export const INLINE_PUBLISH_MS = 3000;

export async function retryRaces<Result>(attempt: () => Promise<Result>): Promise<Result> {
  for (let races = 0; ; races++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof RaceError) || races >= RACES_TOLERATED) throw error;
    }
  }
}

/** Saves all of some revisions or none, then writes them to DataHub. If that fails, the outbox still has them. */
export async function saveAndPublish(
  services: Services,
  revisions: Revision[],
  validation?: Validation,
): Promise<Memory[]> {
  const saved = await services.ledger.transaction(async (sql) => {
    const committed = await commit(services, sql, revisions, {
      snapshotOf: validation?.snapshotOf,
      publishDelayMs: INLINE_PUBLISH_MS,
    });
    if (committed.size < revisions.length) throw new RaceError();
    return committed;
  });
  await services.outbox.publishNow([...saved.keys()]);
  return [...saved.values()];
}

async function findClaim(sql: Sql, claim: string): Promise<Stored | undefined> {
  const rows = await sql.query<Stored>(
    "select body as memory, revision from memories where claim = $1 order by recorded_at",
    [claim],
  );
  return rows.find(({ memory }) => memory.document !== "deleted");
}

/** The id comes from the claim. It moves on only past a document that has since been edited, deleted or forgotten. */
async function freeUrn(services: Services, claim: string): Promise<string> {
  for (let attempt = 0; ; attempt++) {
    const urn = `urn:li:document:vigil-memory-${attempt === 0 ? claim : digest([claim, attempt])}`;
    const taken = await services.ledger.query(
      "select from memories where urn = $1 union all select from forgotten where urn = $1",
      [urn],
    );
    if (taken.length > 0) continue;
    // A forgotten memory has no document, only a tombstone.
    if ((await services.datahub.read([urn, resourceUrn("memory", digest(urn))], [])).size === 0) return urn;
    // DataHub has it and the ledger does not, so the ledger was lost. Recording afresh would undo its verdict.
    if ((await rebuild(services, [urn])).size > 0) throw new RaceError();
  }
}

async function superseding(stored: Stored, successor: Memory, validation: Validation): Promise<Revision[]> {
  // Recall may have withheld it before any job has saved that verdict.
  const [memory = stored.memory] = await validation.judge([stored.memory]);
  const { urn, supersededBy } = viewOf(memory);
  if (supersededBy === successor.urn) return [];
  if (urn === successor.urn) throw new InputError("a memory cannot supersede itself: correct its text, or restore it");
  if (supersededBy) throw new InputError(`${urn} is already superseded by ${supersededBy}`);
  if (memoryStatus(memory) !== "EXPIRED")
    throw new InputError(`${urn} is ${memoryStatus(memory)}: only an expired memory can be superseded`);
  const finding = withdrawal(memory, "superseded", successor.urn, successor.recordedBy, Date.now());
  return [
    {
      stored,
      memory: { ...memory, findings: [...worstFirst(memory.findings).slice(0, 20), finding] },
      action: "superseded",
      by: successor.recordedBy,
    },
  ];
}

export function record(services: Services, input: Input<"record">): Promise<Output<"record">> {
  const { title, text, supersedes = null, recordedBy = services.config.datahub.actor } = input;
  const claim = { title, text, dependsOn: [...new Set(input.dependsOn)].sort() };
  return retryRaces(async () => {
    const predecessor = supersedes ? await requireMemory(services.ledger, supersedes) : undefined;
    const validation = new Validation(services, "retrace");
    const [urn] = await Promise.all([
      freeUrn(services, claimOf(claim)),
      requireDependencies(validation.survey, claim.dependsOn),
    ]);
    const existing = await findClaim(services.ledger, claimOf(claim));
    const draft = newMemory({ ...claim, urn, origin: "recorded", withdraw: true, recordedBy, supersedes }, Date.now());
    const [judged = draft] = existing ? [existing.memory] : await validation.judge([draft]);
    const { memory, settle } = await proveRecording(services, judged, input, validation.survey.world);
    const superseded = predecessor ? await superseding(predecessor, memory, validation) : [];
    const revisions: Revision[] = isEqual(existing?.memory, memory)
      ? superseded
      : [{ stored: existing, memory, action: existing ? "amended" : "recorded", by: recordedBy }, ...superseded];
    if (revisions.length > 0) await saveAndPublish(services, revisions, validation);
    return { ...summaryOf(memory), created: !existing, ...(await settle()) };
  });
}

export interface Report extends Pick<Memory, "urn" | "title" | "text" | "dependsOn"> {
  /** The incidents that it reports, which cast no doubt on it. */
  incidents: string[];
}

/**
 * Reads what a diagnosis report rests on, leaving out anything that DataHub lacks. The function returned saves it as a
 * memory in the caller's transaction, and does nothing if its URN is already one or has been forgotten.
 */
export async function prepareReport(
  services: Services,
  { incidents, ...report }: Report,
): Promise<(sql: Sql) => Promise<void>> {
  const known = await Promise.all([revisionsOf, forgottenAmong].map((among) => among(services.ledger, [report.urn])));
  if (known.some(({ size }) => size > 0)) return async () => {};
  const validation = new Validation(services, "retrace");
  await validation.survey.read(report.dependsOn);
  const dependsOn = [...new Set(report.dependsOn)]
    .filter((urn) => validation.survey.world.get(urn)?.state === "live")
    .sort();
  const provenance = {
    origin: "report",
    withdraw: true,
    recordedBy: services.config.datahub.actor,
    dismissed: incidents,
  } as const;
  const memories = await validation.judge([newMemory({ ...report, ...provenance, dependsOn }, Date.now())]);
  return async (sql) =>
    void (await commit(
      services,
      sql,
      memories.map((memory) => ({ memory, action: "recorded" })),
      validation,
    ));
}
