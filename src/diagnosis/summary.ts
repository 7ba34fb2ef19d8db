import { groupBy } from "es-toolkit";
import { listOf, plural } from "../base/text.ts";
import { isModel } from "../datahub/model-versions.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, FailureClass } from "./diagnosis.ts";
import { reach } from "./lineage/reach.ts";

const namesOf = (urns: string[]): string => listOf(urns.map(nameOf));

/** Whether any of some tables is upstream of another. */
function feedsAnother(tables: string[], { edges }: Diagnosis): boolean {
  const byDownstream = groupBy(edges, ({ downstream }) => downstream);
  const upstreamsOf = (urn: string): string[] => byDownstream[urn]?.map(({ upstream }) => upstream) ?? [];
  return tables.some((table) => {
    const above = reach([table], upstreamsOf);
    return tables.some((other) => other !== table && above.has(other));
  });
}

/** The first date on which some table has rows that are not yet due. */
function unjudgedFromOf(evidence: Diagnosis["evidence"]): string | undefined {
  return evidence.flatMap(({ unjudgedFrom }) => unjudgedFrom ?? []).sort()[0];
}

/** Advice to link a model, with a command that is ready to paste but for its tables. */
export function linkAdvice(model: string): string {
  const name = nameOf(model);
  return `name the tables that the model reads, with "vigil link ${/^\w[\w./-]*$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`} TABLE…"`;
}

/** The diagnosis in one sentence, and for a model group or a deployment, which version it is about. */
export function summaryOf(diagnosis: Diagnosis): string {
  const { serving = [] } = diagnosis;
  const versions = serving.length > 1 ? namesOf(serving.map(({ urn }) => urn)) : undefined;
  const examined = versions
    ? [`Vigil examined ${versions}, the models that are deployed there.`]
    : serving.map(({ urn, why }) => `Vigil examined ${nameOf(urn)}, because ${why}.`);
  return [findingOf(diagnosis), ...examined].join(" ");
}

function findingOf(diagnosis: Diagnosis): string {
  const { verdict, culprit, otherFaults, changes, unprobed, unverified, evidence, truncated, subjectUrn } = diagnosis;
  if (culprit) {
    const { unverifiedInputs: inputs } = culprit;
    const unseen =
      inputs.length > 0 ? `; its ${inputs.length > 1 ? "inputs" : "input"} ${namesOf(inputs)} could not be probed` : "";
    const others = otherFaults.length > 0 ? `; also broken: ${namesOf(otherFaults.map(({ urn }) => urn))}` : "";
    return `The pipeline broke: ${nameOf(culprit.urn)} ${culprit.description}${unseen}${others}.`;
  }
  const outside = unverified.length > 0 ? `; not verified: ${namesOf(unverified)}` : "";
  if (verdict === "real_world_anomaly") {
    const change = changes.find(({ ongoing }) => ongoing);
    const sound = evidence.filter(({ state }) => state === "sound").map(({ urn }) => urn);
    const unlinked =
      unverified.length === 0 && !feedsAnother(sound, diagnosis)
        ? `; DataHub has no lineage upstream of ${namesOf(sound)}, so no earlier step was checked`
        : "";
    const seen = change
      ? `the change entered at ${nameOf(change.urn)}, where ${change.description}`
      : "no ongoing change was found in the data";
    const excused = evidence.filter(({ accepted }) => accepted).map(({ urn }) => urn);
    const caveat = excused.length > 0 ? `; passing only because someone accepted a fault: ${namesOf(excused)}` : "";
    const unjudged = unjudgedFromOf(evidence);
    const early = unjudged ? `; the rows of ${unjudged} are not yet due, and were not all judged` : "";
    return `The pipeline is sound (${plural(sound.length, "table")} probed), and ${seen}${outside}${unlinked}${caveat}${early}.`;
  }
  if (truncated) return "No verdict: the lineage goes on past diagnosis.max_depth or diagnosis.max_entities.";
  const first = evidence.find(({ urn }) => urn === unprobed[0]);
  if (!first) return `No verdict: DataHub has no lineage from ${nameOf(subjectUrn)} to a warehouse table${outside}.`;
  const more = unprobed.length > 1 ? ` (and ${plural(unprobed.length - 1, "other hop")})` : "";
  return `No verdict: ${first.name}${more} could not be judged: ${first.why}.`;
}

const REPAIRS: Record<FailureClass, string> = {
  logic_change:
    "revert the change and rebuild the table in full, as dbt run --full-refresh does. If it was intended, retrain the model",
  schema_change: "restore the column, or update what reads it and ingest the table again",
  stale: "find out why its load has stopped, and load the missing periods",
  empty_load: "load the empty periods again",
  duplication: "remove the repeated rows, and fix the load or join that made them",
  invalid_values: "fix what writes those values, and reload the affected periods",
  null_spike: "fix what writes that column, and reload the affected periods",
  volume_loss: "find where the rows are dropped, and reload the affected periods",
  distribution_shift: "fix what writes that column, and reload the affected periods",
};

/** What the reader should do now. */
export function nextStepOf({ verdict, culprit, changes, evidence, truncated, subjectUrn }: Diagnosis): string {
  if (culprit) {
    const { urn, owners = [], failureClass, recomputed, deploy } = culprit;
    const who = owners.length > 0 ? namesOf(owners) : "whoever maintains it";
    if (culprit.evidence.leftover_periods)
      return `Ask ${who} to rebuild ${nameOf(urn)} in full, as dbt run --full-refresh does. Then rebuild the tables below it.`;
    const unseen =
      recomputed && !deploy
        ? " If its SQL changed recently, DataHub still has the old version: run the ingestion again to see the diff."
        : "";
    return `Ask ${who} to look at ${nameOf(urn)}: ${REPAIRS[failureClass]}. Then rebuild the tables below it.${unseen}`;
  }
  if (verdict === "real_world_anomaly") {
    const unjudged = unjudgedFromOf(evidence);
    const step = changes.some(({ ongoing }) => ongoing)
      ? "Leave the pipeline alone. If the change lasts, retrain the model on data that includes it."
      : "Look at the model itself: a new version, its serving code, or how its metric is computed.";
    return unjudged
      ? `If ${unjudged} has finished loading, diagnose again as of that date. If that is sound too: ${step[0]?.toLowerCase()}${step.slice(1)}`
      : step;
  }
  if (truncated) return "Raise diagnosis.max_depth or diagnosis.max_entities, and diagnose again.";
  const remedy = evidence.find(({ state, configure }) => state === "unprobed" && configure)?.configure;
  const fallback = evidence.some(({ state }) => state === "unprobed")
    ? "fix the cause that the summary gives"
    : isModel(subjectUrn)
      ? linkAdvice(subjectUrn)
      : `record in DataHub which tables ${nameOf(subjectUrn)} reads`;
  return `To get a verdict, ${remedy ?? fallback}.`;
}
