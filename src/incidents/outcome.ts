import { digest } from "../base/digest.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import type { IncidentView } from "./api.ts";
import { faultsOf, type InvestigationOutcome } from "./investigation.ts";

// Questions about an investigation's outcome, which it may not have yet.

export function openIncidentsOf(outcome: InvestigationOutcome | null): IncidentView[] {
  return outcome?.incidents.filter(({ resolvedAt }) => resolvedAt === null) ?? [];
}

/** Whether a person has accepted one of its culprits, or removed that culprit's guard. */
export function isDecided(outcome: InvestigationOutcome | null): boolean {
  return outcome?.incidents.some(({ closedBy }) => closedBy === "acceptance" || closedBy === "removal") ?? false;
}

/** When the last of its incidents closed. Infinite if it has none, or while one is open. */
export function repairedAtOf(outcome: InvestigationOutcome | null): number {
  if (!outcome?.incidents.length || openIncidentsOf(outcome).length > 0) return Number.POSITIVE_INFINITY;
  return Math.max(...outcome.incidents.map(({ resolvedAt }) => Date.parse(resolvedAt ?? "")));
}

/** Identifies a verdict and its culprits. */
export function verdictKeyOf(diagnosis: Diagnosis): string {
  const culprits = faultsOf(diagnosis).map(({ urn }) => urn);
  return digest([diagnosis.verdict, culprits.sort()]);
}

/**
 * Identifies why a diagnosis is inconclusive, and is empty for any other. Words with digits are left out, because
 * dates, counts and query ids change from one try to the next while the reason stays the same. Stored diagnoses have
 * no code for a reason, so rewording one gives each open investigation with that reason one new report.
 */
export function reasonKeyOf({ verdict, evidence, truncated, summary }: Diagnosis): string {
  if (verdict !== "inconclusive") return "";
  const wording = (text: string): string => text.replace(/\S*\d\S*/g, "");
  const hops = evidence.filter(({ state }) => state === "unprobed");
  const reasons = hops.map(({ urn, why, configure }) => [urn, wording(why), wording(configure ?? "")].join(" "));
  return digest([truncated, hops.length > 0 ? reasons.sort() : wording(summary)]);
}

/** Whether a new outcome says something that the earlier one's report does not. */
export function differs(earlier: InvestigationOutcome | null, { diagnosis }: InvestigationOutcome): boolean {
  return !earlier || [verdictKeyOf, reasonKeyOf].some((keyOf) => keyOf(earlier.diagnosis) !== keyOf(diagnosis));
}
