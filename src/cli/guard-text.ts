import type { Answer } from "../api/endpoints.ts";
import { plural } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { GuardView } from "../incidents/api.ts";
import { minute, shorten, table } from "./print.ts";

function evidenceOf({ reason, evidence, symptomOf }: GuardView): string {
  const { hours_since_last_load: age, threshold_hours: limit } = evidence;
  const cause = symptomOf.length > 0 ? `symptom of ${symptomOf.map(nameOf).join(", ")}: ` : "";
  if (reason) return shorten(cause + reason, 160);
  return age === undefined ? "" : `${age} h since its last load at that run; due at ${limit} h`;
}

function guardTable(guards: GuardView[]): string {
  const rows = guards.map((guard) => [
    guard.incidentUrn ? `${guard.state}, incident` : guard.state,
    guard.cadence ?? "",
    guard.lastRunAt ? minute(guard.lastRunAt) : "never",
    guard.nextRunAt ? minute(guard.nextRunAt) : "now",
    guard.tableUrn,
    evidenceOf(guard),
  ]);
  return table(["STATE", "CADENCE", "LAST RUN (UTC)", "NEXT RUN", "TABLE", "EVIDENCE"], rows);
}

export function renderGuards({ total, guards }: Answer<"guards">): string {
  if (total === 0) return 'No guards. "vigil guard watch <model>" guards every table that a model rests on.';
  return (
    guardTable(guards) + (guards.length < total ? `\n${guards.length} of ${total}: see --limit and --offset.` : "")
  );
}

export function renderWatch({ guards, skipped, truncated }: Answer<"watch">): string {
  return [
    `Guarding ${plural(guards.length, "table")}.`,
    guardTable(guards),
    ...skipped.map(({ why }) => `Not guarded: ${why}.`),
    ...(truncated
      ? ["The lineage goes on past diagnosis.max_depth or diagnosis.max_entities, so the rest is not guarded."]
      : []),
  ].join("\n");
}

export function renderRun(guard: Answer<"runGuard">): string {
  return guardTable([guard]);
}

export function renderAcceptance({ tableUrn }: Answer<"acceptGuard">): string {
  return `${nameOf(tableUrn)} is accepted as it is now, and its guard passes.`;
}

export function renderRemoval({ removed: tables }: Answer<"removeGuard">): string {
  if (tables.length === 0) return "No guard was removed: each serves another model, or has had an incident.";
  return tables.map((urn) => `${nameOf(urn)} is no longer guarded.`).join("\n");
}
