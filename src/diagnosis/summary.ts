import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis } from "./diagnosis.ts";
import { ACCEPTED, listOf, plural } from "./wording.ts";

const namesOf = (urns: string[]): string => listOf(urns.map(nameOf));

/** The diagnosis in one sentence. */
export function summaryOf(diagnosis: Diagnosis): string {
  const { verdict, culprit, otherFaults, changes, unprobed, unverified, evidence, truncated, subjectUrn } = diagnosis;
  if (culprit) {
    const unseen =
      culprit.unverifiedInputs.length > 0 ? `; its input ${namesOf(culprit.unverifiedInputs)} could not be probed` : "";
    const others = otherFaults.length > 0 ? `; also broken: ${namesOf(otherFaults.map(({ urn }) => urn))}` : "";
    return `The pipeline broke: ${nameOf(culprit.urn)} ${culprit.description}${unseen}${others}.`;
  }
  const outside = unverified.length > 0 ? `; not verified: ${namesOf(unverified)}` : "";
  if (verdict === "real_world_anomaly") {
    const [change] = changes;
    const sound = plural(evidence.filter(({ state }) => state === "sound").length, "table");
    const seen = change
      ? `the change entered at ${nameOf(change.urn)}, where ${change.description}`
      : "no change shows in the data";
    const excused = evidence.filter(({ why }) => why?.endsWith(ACCEPTED)).map(({ urn }) => urn);
    const caveat = excused.length > 0 ? `; passing only because someone accepted a fault: ${namesOf(excused)}` : "";
    return `The pipeline is sound (${sound} probed), and ${seen}${outside}${caveat}.`;
  }
  if (truncated) return "No verdict: the lineage goes on past diagnosis.max_depth or diagnosis.max_entities.";
  const first = evidence.find(({ urn }) => urn === unprobed[0]);
  if (!first) return `No verdict: DataHub has no lineage from ${nameOf(subjectUrn)} to a warehouse table${outside}.`;
  const more = unprobed.length > 1 ? ` (and ${plural(unprobed.length - 1, "other hop")})` : "";
  return `No verdict: ${first.name}${more} could not be judged: ${first.why}.`;
}
