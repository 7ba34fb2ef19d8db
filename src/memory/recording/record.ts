import { retryOnConflict } from "../../base/conflict.ts";
import { digest } from "../../base/digest.ts";
import { InputError } from "../../base/errors.ts";
import { NameResolver } from "../../datahub/name-resolver.ts";
import { resourceUrn } from "../../datahub/resources.ts";
import { entityOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import type { Amendment } from "../checks/api.ts";
import { proveRecording } from "../checks/prove.ts";
import { checkOutputOf } from "../checks/views.ts";
import type { MemoryUpdate } from "../commit.ts";
import { withoutBaseline } from "../decisions/review.ts";
import { claimOf, type Memory, newMemory, type Stored, successorOf } from "../model.ts";
import { rebuild } from "../rebuild.ts";
import { reasonOf } from "../rules/reasons.ts";
import { memoryConflict, saveAndPublish } from "../save.ts";
import { isUrnTaken, loadClaim } from "../store/memories.ts";
import { watchedAlongside } from "../store/watches.ts";
import { differsMaterially } from "../validation/assess.ts";
import { Validation } from "../validation/validation.ts";
import { requireMemory, summaryOf } from "../views.ts";
import { problemWith, requireDependencies } from "./dependencies.ts";
import { relatedTo } from "./related.ts";
import { inferDependencies, resolveDependencies } from "./resolve.ts";
import { latestOf, requireSupersedable, superseding } from "./supersession.ts";

const memoryUrn = (id: string): string => `urn:li:document:vigil-memory-${id}`;

/** The id comes from the claim. It moves on only past a document that has since been edited, deleted, superseded or forgotten. */
async function freeUrn(services: Services, claim: string): Promise<string> {
  for (let attempt = 0; ; attempt++) {
    const urn = memoryUrn(attempt === 0 ? claim : digest([claim, attempt]));
    if (await isUrnTaken(services.ledger, urn)) continue;
    // A forgotten memory has no document, only a tombstone.
    if ((await services.datahub.read([urn, resourceUrn("memory", digest(urn))], [])).size === 0) return urn;
    // DataHub has it and the ledger does not, so the ledger was lost. Recording afresh would undo its verdict.
    if ((await rebuild(services, [urn])).size > 0) throw memoryConflict();
  }
}

type Claim = Pick<Memory, "title" | "text" | "dependsOn" | "recordedBy" | "supersedes">;

/** What recording makes of a claim, before it is saved. */
interface Draft {
  revision: MemoryUpdate;
  warnings: string[];
}

/** A claim that no standing memory makes. `others` counts those that made it before. */
async function asNew(
  services: Services,
  claim: Claim,
  others: number,
  resolver: NameResolver,
  validation: Validation,
): Promise<Draft> {
  const id = claimOf(claim);
  const likely = await watchedAlongside(services.ledger, claim.dependsOn.map(entityOf));
  const [urn, inference] = await Promise.all([
    freeUrn(services, id),
    inferDependencies(resolver, claim.text, claim.dependsOn),
    requireDependencies(validation.catalog, claim.dependsOn, { isNew: true, likely }),
  ]);
  // The first id may be taken because someone has just recorded the same claim.
  if (urn !== memoryUrn(id) && (await loadClaim(services.ledger, claim)).length !== others) throw memoryConflict();
  await validation.catalog.read(inference.inferred.map(entityOf));
  const inferred = inference.inferred.filter((each) => !problemWith(each, validation.catalog.view));
  const added = inferred.length > 0 && { inferred, dependsOn: [...claim.dependsOn, ...inferred].sort() };
  const draft = newMemory({ ...claim, ...added, urn, origin: "recorded", withdraw: true }, Date.now());
  const [memory = draft] = await validation.judge([draft]);
  return { revision: { memory, action: "recorded", by: claim.recordedBy }, warnings: inference.warnings };
}

/** The same answer, derived again, holds for the catalog as it is now. An open incident still casts its doubt. */
async function asRederived(
  services: Services,
  stored: Stored,
  by: string,
  askedAt: number,
  validation: Validation,
): Promise<Draft> {
  const [[current = stored.memory]] = await Promise.all([
    validation.judge([stored.memory]),
    requireDependencies(validation.catalog, stored.memory.dependsOn),
  ]);
  const warnings = current.document === "unpublished" ? ["It is unpublished in DataHub, so recall withholds it."] : [];
  // A request that was held up, such as one whose caller has since retried, cannot have allowed for a later change.
  const isOvertaken = current.findings.some(({ actor, time }) => actor && time > askedAt);
  if (isOvertaken) warnings.push("What it rests on changed after this request began, so derive it again.");
  if (isOvertaken || current.findings.every(({ kind }) => kind === "incident"))
    return { revision: { stored, memory: current, action: "validated" }, warnings };
  // A ledger that was set back may not know that it has been superseded. Taking a newer record makes the save a race.
  await services.outbox.records.verify([current.urn]);
  const [memory = current] = await validation.judge([withoutBaseline(current)]);
  return { revision: { stored, memory, action: "rederived", by }, warnings };
}

const isRetired = ({ findings }: Memory): boolean =>
  findings.some(({ kind }) => kind === "superseded" || kind === "withdrawn");

/** The answer to a claim whose memory stays as it is. */
async function unchanged(sql: Sql, memory: Memory): Promise<Output<"record">> {
  const latest = successorOf(memory) ? await latestOf(sql, memory) : undefined;
  const way = latest ? ` If it is right after all, record it with supersedes ${latest.urn}.` : "";
  const warnings = isRetired(memory)
    ? [`This claim was recorded before and taken back, so it stays withdrawn.${way}`]
    : [];
  return {
    ...summaryOf(memory),
    created: false,
    rederived: false,
    warnings,
    related: [],
    ...(await checkOutputOf(sql, memory)),
  };
}

async function recordClaim(
  services: Services,
  claim: Claim,
  proof: Amendment,
  resolver: NameResolver,
  { imports, askedAt }: { imports: boolean; askedAt: number },
): Promise<Output<"record">> {
  const { ledger } = services;
  const [same, named] = await Promise.all([
    loadClaim(ledger, claim),
    claim.supersedes ? requireMemory(ledger, claim.supersedes) : undefined,
  ]);
  // Naming itself means "I derived it again", and naming what it has superseded already is a retry.
  const isSettled =
    named && same.some(({ memory }) => [named.memory.urn, successorOf(named.memory)].includes(memory.urn));
  const predecessor = isSettled ? undefined : named;
  if (predecessor) await requireSupersedable(ledger, predecessor.memory);

  const standing = same.find(({ memory }) => !isRetired(memory) && memory.document !== "deleted");
  const retired = standing ? undefined : same.findLast(({ memory }) => isRetired(memory))?.memory;
  if (retired && !predecessor) return unchanged(ledger, retired);
  if (standing && imports) return unchanged(ledger, standing.memory);
  // Only superseding its correction brings a claim back, as a new memory. No retry can do that by accident.
  if (retired && (await latestOf(ledger, retired))?.urn !== predecessor?.memory.urn)
    throw new InputError(
      `this claim is ${retired.urn}, which was taken back, so it cannot supersede another. ${reasonOf(retired)}`,
    );
  if (predecessor && standing?.memory.document === "unpublished")
    throw new InputError(
      `this claim is ${standing.memory.urn}, which is unpublished in DataHub, so it cannot supersede another`,
    );

  const validation = new Validation(services, "retrace");
  const supersedes = predecessor?.memory.urn ?? null;
  const { revision: unproven, warnings } = standing
    ? await asRederived(services, standing, claim.recordedBy, askedAt, validation)
    : await asNew(services, { ...claim, supersedes }, same.length, resolver, validation);
  const { memory, settle } = await proveRecording(services, unproven.memory, proof, validation.catalog.view, !imports);
  const isAmended = unproven.action === "validated" && differsMaterially(unproven.memory, memory);
  const revision: MemoryUpdate = { ...unproven, memory, ...(isAmended && { action: "amended", by: claim.recordedBy }) };
  // This is read before the save, so that its failure cannot report a saved memory as refused.
  const related = await relatedTo(ledger, { ...memory, supersedes }, validation.catalog.view);
  // Both are saved together even if the successor has not changed, so that two memories cannot supersede each other.
  if (predecessor) {
    const linked = { ...revision, memory: { ...memory, supersedes: memory.supersedes ?? supersedes } };
    await saveAndPublish(services, [linked, superseding(predecessor, memory.urn, claim.recordedBy)], validation);
  } else if (!standing || differsMaterially(standing.memory, memory))
    await saveAndPublish(services, [revision], validation, { absent: !standing });
  const rederived = revision.action === "rederived";
  return { ...summaryOf(memory), created: !standing, rederived, warnings, related, ...(await settle()) };
}

/** An import is no new derivation, so there a claim that is a memory already is left as it is, whatever its status. */
export async function record(
  services: Services,
  input: Input<"record">,
  { imports = false } = {},
): Promise<Output<"record">> {
  const { title, text, supersedes = null, recordedBy = services.config.datahub.actor } = input;
  const askedAt = Date.now();
  const resolver = new NameResolver(services.datahub);
  const dependsOn = await resolveDependencies(resolver, input.dependsOn);
  return retryOnConflict(() =>
    recordClaim(services, { title, text, dependsOn, recordedBy, supersedes }, input, resolver, { imports, askedAt }),
  );
}
