import { retryOnConflict } from "../../base/conflict.ts";
import { digest } from "../../base/digest.ts";
import { parseDue } from "../../diagnosis/due.ts";
import type { Input, Output } from "../api.ts";
import { dayOfAsOf } from "../as-of.ts";
import { type Examination, examine } from "../examine.ts";
import { assertionUrnOf } from "../guard.ts";
import { findGuards } from "../guards/records.ts";
import {
  type AlarmRecord,
  type Investigation,
  type InvestigationOutcome,
  newInvestigation,
  plainTrigger,
} from "../investigation.ts";
import { restoreInvestigations } from "../investigation-records.ts";
import { filingOf } from "../investigation-views.ts";
import { transition } from "../lifecycle.ts";
import type { IncidentServices } from "../services.ts";
import { loadGuards, loadInvestigation } from "../store.ts";
import { draftOutcome } from "./filing.ts";
import { saveDiagnosis } from "./investigate.ts";
import { requireSameEpoch } from "./open-incident.ts";

/** Asking again for the same day, with the same verdict and the same incidents, gives the same investigation. */
async function investigationOf(services: IncidentServices, examination: Examination): Promise<Investigation> {
  const { subjectUrn, asOf, verdict } = examination.diagnosis;
  const now = Date.now();
  const unnamed = newInvestigation("", subjectUrn, plainTrigger("request", now), now);
  const { incidents } = (await draftOutcome(services, unnamed, examination)).outcome;
  const id = digest(["request", subjectUrn, dayOfAsOf(asOf), verdict, incidents.map(({ urn }) => urn).sort()]);
  await restoreInvestigations(services, [id]);
  const known = await loadInvestigation(services.ledger, id);
  const alarm: AlarmRecord = { id, kind: "request", metric: null, from: now, asOf, recoveredAt: null };
  return known ?? transition({ ...unnamed, id }, { type: "regressed", alarm, badPoints: [] }, now).investigation;
}

/** Diagnoses at once. With `apply`, it also files the verdict and waits for DataHub to show it. */
export function diagnoseOnRequest(
  services: IncidentServices,
  { urn, asOf, apply }: Input<"diagnose">,
): Promise<Output<"diagnose">> {
  const { ledger, outbox } = services;
  return retryOnConflict(async () => {
    const due = asOf === undefined ? { instant: Date.now() } : parseDue(asOf);
    const guardsOf = (tables: string[]): ReturnType<typeof loadGuards> =>
      apply ? findGuards(services, tables) : loadGuards(ledger, tables);
    const examination = await examine(services, urn, due, guardsOf);
    const { diagnosis, culprits, guards } = examination;
    if (!apply) return { ...diagnosis, applied: null };
    const read = await investigationOf(services, examination);
    for (const table of culprits.keys()) await requireSameEpoch(ledger, table, guards.get(table));
    // Under one id, only the reason for an inconclusive verdict can have changed.
    const isSettled = read.outcome !== null && diagnosis.verdict !== "inconclusive";
    const saved = isSettled
      ? read
      : await saveDiagnosis(services, read, read.moments[0] ?? diagnosis.asOf, examination);
    const outcome = saved.outcome as InvestigationOutcome;
    await outbox.publishNow([
      outcome.reportUrn,
      ...outcome.incidents.flatMap((one) => [one.urn, assertionUrnOf(one.tableUrn)]),
    ]);
    return { ...diagnosis, applied: filingOf(saved, outcome) };
  });
}
