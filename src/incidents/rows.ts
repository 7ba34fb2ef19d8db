import { pick, sortBy } from "es-toolkit";
import type { HopState } from "../diagnosis/diagnosis.ts";
import type { DiagnosisRow, Filing } from "./api.ts";
import { type Case, isoOf, type Outcome } from "./case.ts";

const LISTED_HOPS = 20;
const TELLING: HopState[] = ["culprit", "symptom", "unprobed", "sound", "boundary", "pass-through"];

/** Hops in order of how much they explain. */
export function tellingFirst<Hop extends { state: HopState }>(hops: Hop[]): Hop[] {
  return sortBy(hops, [({ state }) => TELLING.indexOf(state)]);
}

function resolvedAtOf({ recoveredAt }: Case, { incidents }: Outcome): string | null {
  if (incidents.length === 0) return isoOf(recoveredAt);
  const times = incidents.map(({ resolvedAt }) => resolvedAt);
  return times.includes(null) ? null : (times.sort().at(-1) ?? null);
}

export function filingOf(found: Case, outcome: Outcome): Filing {
  const resolvedAt = resolvedAtOf(found, outcome);
  return {
    id: found.id,
    status: resolvedAt ? "resolved" : "open",
    trigger: found.trigger,
    diagnosedAt: isoOf(outcome.diagnosedAt),
    resolvedAt,
    retrying: found.outageSince !== null,
    reportUrn: outcome.reportUrn,
    assertionUrn: outcome.incidents[0]?.assertionUrn ?? null,
    incidentUrn: outcome.incidents[0]?.urn ?? null,
  };
}

export function rowOf(found: Case, outcome: Outcome): DiagnosisRow {
  const { diagnosis } = outcome;
  return {
    ...pick(diagnosis, ["verdict", "culpritUrn", "failureClass", "column", "lagDays", "confidence", "summary"]),
    ...pick(diagnosis, ["subjectUrn", "asOf", "chain"]),
    ...filingOf(found, outcome),
    evidence: tellingFirst(diagnosis.evidence)
      .slice(0, LISTED_HOPS)
      .map(({ urn, state, why }) => ({ urn, state, why })),
  };
}
