import pMap from "p-map";
import { retryOnConflict } from "../../base/conflict.ts";
import { InputError, NotFoundError } from "../../base/errors.ts";
import { nameOf } from "../../datahub/urn.ts";
import { acceptTable } from "../../diagnosis/accept.ts";
import { checkTable, type TableCheck } from "../../diagnosis/check.ts";
import { walkDownstream } from "../../diagnosis/lineage/downstream.ts";
import type { Input, Output } from "../api.ts";
import { examine } from "../examine.ts";
import { type Guard, guardViewOf, openIncidentOf, withRun } from "../guard.ts";
import { scheduleAfter } from "../guard-schedule.ts";
import { faultsOf } from "../investigation.ts";
import { NO_ARRIVALS } from "../load-delays.ts";
import type { IncidentServices } from "../services.ts";
import { loadGuard, loadGuards, type StoredGuard, symptomsOf } from "../store.ts";
import { type CurrentCheck, checkNow } from "./check-now.ts";
import { applyDecisions, type Decision, findActiveGuard } from "./commands.ts";

/**
 * Prepares to accept a table's current state, or returns the check that shows why it would still not pass. A stale
 * table's load delay is learned again, in case that is what changed.
 */
function prepareAcceptance({ config }: IncidentServices, read: Guard, current: CurrentCheck): Decision | TableCheck {
  const { table, facts, now, check: found } = current;
  const baseline = acceptTable(table, facts, now);
  const check = checkTable(table, { ...facts, learned: new Map([[read.tableUrn, { baseline }]]) });
  if (check.status !== "pass") return check;
  const arrivals = found.status === "fail" && found.finding.failureClass === "stale" ? NO_ARRIVALS : read.arrivals;
  const change = (guard: Guard): Guard => ({ ...withRun(guard, check, now), baseline: baseline ?? null, arrivals });
  const schedule = scheduleAfter(change(read), check, { status: found.status, schedule: null }, now, config.guards);
  return { read, closedBy: "acceptance", change, schedule };
}

/** The guards below a table that have no incident of their own. The graph index lags, so known symptoms are added. */
async function guardsBelow(services: IncidentServices, urn: string): Promise<Guard[]> {
  const [below, symptoms] = await Promise.all([walkDownstream(urn, services), symptomsOf(services.ledger, urn)]);
  const stored = await loadGuards(services.ledger, [...below.urns, ...symptoms]);
  return [...stored.values()].map(({ body }) => body).filter((guard) => !guard.removed && !openIncidentOf(guard));
}

/**
 * Whether a table fails only because of the culprit. It is diagnosed now, since its guard's last run may be too old.
 */
async function isOnlySymptomOf(
  services: IncidentServices,
  culprit: string,
  { check, now }: CurrentCheck,
): Promise<boolean> {
  if (check.status !== "fail") return false;
  const guardsOf = (tables: string[]): ReturnType<typeof loadGuards> => loadGuards(services.ledger, tables);
  const { diagnosis } = await examine(services, check.urn, { instant: now }, guardsOf, {
    byGuard: true,
    probedSince: now,
  });
  const faults = faultsOf(diagnosis);
  return faults.length > 0 && faults.every(({ urn }) => urn === culprit);
}

/**
 * Makes the table's current state its new baseline, and does the same for its symptoms. They are saved together,
 * because a guard that ran in between would find its input sound and blame the symptom.
 */
export function acceptGuard(services: IncidentServices, { urn }: Input<"acceptGuard">): Promise<Output<"acceptGuard">> {
  return retryOnConflict(async () => {
    const read = await findActiveGuard(services, urn);
    if (!read) throw new NotFoundError(`there is no guard on ${urn}`);
    const below = await guardsBelow(services, urn);
    const [current, ...others] = (await checkNow(services, [read, ...below])) as [CurrentCheck, ...CurrentCheck[]];
    const decision = prepareAcceptance(services, read, current);
    if ("status" in decision) {
      const why =
        decision.status === "unknown" ? decision.why : `it still ${decision.detections[0]?.finding.description}`;
      throw new InputError(`${nameOf(urn)} cannot be accepted as it is: ${why}`);
    }
    const symptoms = await pMap(
      others,
      async (other, n) => {
        if (!(await isOnlySymptomOf(services, urn, other))) return [];
        const accepted = prepareAcceptance(services, below[n] as Guard, other);
        return "status" in accepted ? [] : [accepted];
      },
      { concurrency: 4 },
    );
    await applyDecisions(services, [decision, ...symptoms.flat()]);
    return guardViewOf((await loadGuard(services.ledger, urn)) as StoredGuard);
  });
}
