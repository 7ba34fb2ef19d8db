import { omit } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import type { Services } from "../../services.ts";
import { commit } from "../commit.ts";
import { triageLost } from "../lost.ts";
import { claimOf, type Memory, QUEUES, type Stored } from "../model.ts";
import { type Finding, identityOf, worstFirst } from "../rules/finding.ts";
import { differsMaterially } from "../validation/assess.ts";
import { Validation } from "../validation/validation.ts";

// What someone vouches for when they confirm or restore a memory, and whether it is still what they were shown.

/** Names the change that a finding reports, whichever memory it reaches and whoever it is put down to. */
export function changeOf(finding: Finding): string {
  const change = omit(finding, ["status", "lasting", "relation", "dependency", "actor", "time", "grade"]);
  // What follows a dropped column is only a guess at its new name, which moves whenever a column is added.
  return digest(finding.kind === "column-dropped" ? { ...change, after: null } : change);
}

/** Moves when a memory's claim does, or what stands against it. The ledger's own revision moves with every check. */
export function revisionOf(memory: Memory): string {
  const findings = memory.findings.map((finding) => `${finding.status} ${changeOf(finding)}`);
  return digest([memory.urn, claimOf(memory), findings.sort()]).slice(0, 12);
}

/** A saved memory beside what it would be if it were judged now. */
export interface Review {
  stored: Stored;
  current: Memory;
}

/** Judges memories against the catalog as it is now. The validation holds that evidence, to take a baseline from. */
export async function review(
  services: Services,
  memories: Stored[],
): Promise<{ reviews: Review[]; validation: Validation }> {
  const validation = new Validation(services, "retrace");
  const judged = await validation.judge(memories.map(({ memory }) => memory));
  // A lasting finding keeps its first wording, so a column that is retyped a second time shows only in a fresh look.
  const fresh = await validation.judge(judged.map((memory) => ({ ...memory, findings: [] })));
  if (validation.failure) throw validation.failure;
  const reviews = memories.map((stored, at) => {
    const memory = judged[at] as Memory;
    const updated = memory.findings.map((finding) => {
      const latest = fresh[at]?.findings.find((other) => identityOf(other) === identityOf(finding));
      return latest && changeOf(latest) !== changeOf(finding) ? latest : finding;
    });
    return { stored, current: { ...memory, findings: worstFirst(updated) } };
  });
  return { reviews, validation };
}

/** Whether anything stands against a memory that its saved verdict, which is all that anyone is shown, lacks. */
export function hasUnshownChange({ stored, current }: Review): boolean {
  const shown = new Set(stored.memory.findings.map(changeOf));
  return current.findings.some((finding) => !shown.has(changeOf(finding)));
}

/** Saves the verdicts that a review found out of date, so that whoever is refused sees the change when they look again. */
export async function saveReviews(services: Services, reviews: Review[], validation: Validation): Promise<void> {
  const behind = reviews.filter(({ stored, current }) => differsMaterially(stored.memory, current));
  if (behind.length === 0) return;
  const [saved, judged] = [behind.map(({ stored }) => stored.memory), behind.map(({ current }) => current)];
  const { waiting, returning } = await triageLost(services, saved, judged, validation.catalog.view, false);
  // A memory that DataHub has lost is left to the job, which knows how to bring it back.
  const revisions = behind
    .filter(({ current: { urn } }) => !waiting.has(urn) && !returning.includes(urn))
    .map(({ stored, current }) => ({ stored, memory: current, action: "validated" as const }));
  await services.ledger.transaction(async (sql) => {
    await commit(services, sql, revisions, validation);
    await services.work.mark(
      sql,
      QUEUES.recheck,
      saved.map(({ urn }) => urn),
    );
  });
}

/** A memory without its baseline and the findings against that, so that judging it takes the catalog as it is now. */
export function withoutBaseline(memory: Memory): Memory {
  return { ...memory, baseline: {}, findings: [] };
}

/** The same for a memory that a person vouches for. Confirming also says that its open incidents do not bear on it. */
export function vouchedFor(memory: Memory, action: "confirmed" | "restored"): Memory {
  const incidents = memory.findings.flatMap(({ kind, before }) =>
    kind === "incident" && before && action === "confirmed" ? before : [],
  );
  return { ...withoutBaseline(memory), dismissed: [...memory.dismissed, ...incidents] };
}
