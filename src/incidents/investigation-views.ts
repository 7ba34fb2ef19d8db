import { pick, sortBy, uniq } from "es-toolkit";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, HopState } from "../diagnosis/diagnosis.ts";
import { nextStepOf } from "../diagnosis/summary.ts";
import type { DiagnosisRow, Filing } from "./api.ts";
import { faultsOf, type Investigation, type InvestigationOutcome, isoOf } from "./investigation.ts";
import { stateOf } from "./lifecycle.ts";
import { repairedAtOf } from "./outcome.ts";

// An investigation as the API shows it.

const LISTED_HOPS = 20;
const BY_RELEVANCE: HopState[] = ["culprit", "symptom", "unprobed", "sound", "boundary", "pass-through"];

/** Sorts hops so that culprits and symptoms come first. */
export function mostRelevantFirst<Hop extends { state: HopState }>(hops: Hop[]): Hop[] {
  return sortBy(hops, [({ state }) => BY_RELEVANCE.indexOf(state)]);
}

/** The position of the fault to show first: the first whose incident is open, if any is. */
function leadingFaultOf({ incidents }: InvestigationOutcome): number {
  return Math.max(
    0,
    incidents.findIndex(({ resolvedAt }) => resolvedAt === null),
  );
}

/** The diagnosis, led by a culprit that is still broken if the first no longer is. */
export function currentDiagnosisOf(outcome: InvestigationOutcome): Diagnosis {
  const { diagnosis, incidents } = outcome;
  const [faults, leading] = [faultsOf(diagnosis), leadingFaultOf(outcome)];
  const culprit = faults[leading];
  if (leading === 0 || !culprit) return diagnosis;
  const current = {
    ...diagnosis,
    ...pick(culprit, ["failureClass", "column", "lagDays", "confidence", "chain"]),
    culpritUrn: culprit.urn,
    summary: `${nameOf(culprit.urn)} ${culprit.description}.`,
    culprit,
    otherFaults: faults.filter((_, n) => n > leading && incidents[n]?.resolvedAt === null),
  };
  return { ...current, nextStep: nextStepOf(current) };
}

/** One that a guard started must stay open while the guard fails, or that guard's next fault would not be diagnosed. */
export function isClosable(investigation: Investigation): boolean {
  return ["cleared", "inconclusive"].includes(stateOf(investigation)) && investigation.trigger.kind !== "guard";
}

export function filingOf(investigation: Investigation, outcome: InvestigationOutcome): Filing {
  const { id, trigger, alarms, recoveredAt, recheckAt, outageSince, dismissedAt } = investigation;
  const { incidents, diagnosedAt, reportUrn } = outcome;
  const endedAt = incidents.length === 0 ? (dismissedAt ?? recoveredAt) : repairedAtOf(outcome);
  const hasEnded = Number.isFinite(endedAt);
  const ending = dismissedAt || incidents.some(({ closedBy }) => closedBy === "removal") ? "dismissed" : "resolved";
  const incident = incidents[leadingFaultOf(outcome)];
  return {
    id,
    status: hasEnded ? ending : "open",
    state: stateOf(investigation),
    trigger,
    metrics: uniq(alarms.flatMap(({ metric }) => metric ?? [])),
    recoveredAt: isoOf(recoveredAt),
    recheckAt: isoOf(recheckAt),
    diagnosedAt: isoOf(diagnosedAt),
    resolvedAt: hasEnded ? isoOf(endedAt) : null,
    retrying: outageSince !== null,
    closable: isClosable(investigation),
    reportUrn,
    assertionUrn: incident?.assertionUrn ?? null,
    incidentUrn: incident?.urn ?? null,
  };
}

export function rowOf(investigation: Investigation, outcome: InvestigationOutcome): DiagnosisRow {
  const diagnosis = currentDiagnosisOf(outcome);
  return {
    ...pick(diagnosis, ["verdict", "culpritUrn", "failureClass", "column", "lagDays", "confidence", "summary"]),
    ...pick(diagnosis, ["subjectUrn", "asOf", "chain"]),
    ...filingOf(investigation, outcome),
    evidence: mostRelevantFirst(diagnosis.evidence)
      .slice(0, LISTED_HOPS)
      .map(({ urn, state, why }) => ({ urn, state, why })),
  };
}
