import { NotFoundError } from "../../base/errors.ts";
import type { Input, Output } from "../api.ts";
import { guardViewOf, incidentViewOf, runViewOf } from "../guard.ts";
import type { IncidentServices } from "../services.ts";
import { loadGuard, unknownInvestigations } from "../store.ts";
import { pastIncidents, pastRuns } from "./history.ts";

/** One guard with its history. A removed guard still has one. */
export async function explainGuard(
  { ledger }: IncidentServices,
  { urn, ...page }: Input<"explainGuard">,
): Promise<Output<"explainGuard">> {
  const stored = await loadGuard(ledger, urn);
  if (!stored) throw new NotFoundError(`there is no guard on ${urn}`);
  const [{ total, runs }, incidents] = await Promise.all([pastRuns(ledger, urn, page), pastIncidents(ledger, urn)]);
  const pruned = await unknownInvestigations(
    ledger,
    incidents.flatMap(({ cases }) => cases),
  );
  return {
    tableUrn: urn,
    guard: stored.body.removed ? null : guardViewOf(stored),
    totalRuns: total,
    runs: runs.map(runViewOf),
    incidents: incidents.map((incident) => ({
      ...incidentViewOf(urn, incident),
      failureClass: incident.failureClass,
      summary: incident.summary,
      diagnosisIds: incident.cases.filter((id) => !pruned.includes(id)),
    })),
  };
}
