import { groupBy } from "es-toolkit";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, HopEvidence } from "../diagnosis/diagnosis.ts";
import { listOf } from "../diagnosis/wording.ts";

const TYPE_NAMES: Record<string, string> = {
  mlModel: "model",
  mlModelGroup: "model group",
  mlFeature: "feature",
  mlFeatureTable: "feature table",
  mlPrimaryKey: "key",
  dataJob: "job",
  dataProcessInstance: "run",
};

function lineOf({ urn, name, type, state, why, findings }: HopEvidence): string {
  const platform = /dataPlatform:([^,]+)/.exec(urn)?.[1];
  if (state === "pass-through") return `${name} (${type === "dataset" ? platform : (TYPE_NAMES[type] ?? type)})`;
  const label = state === "culprit" ? "CULPRIT" : state;
  return `${name}  [${label}${findings[0] ? `: ${findings[0].failureClass}` : ""}] ${why}`;
}

function treeOf({ evidence, edges, subjectUrn }: Diagnosis): string[] {
  const hops = new Map(evidence.map((hop) => [hop.urn, hop]));
  const upstreams = groupBy(edges, ({ downstream }) => downstream);
  const drawn = new Set<string>();
  const draw = (urn: string, branch: string, indent: string): string[] => {
    const hop = hops.get(urn);
    if (!hop || drawn.has(urn)) return [`${branch}${nameOf(urn)} (shown above)`];
    drawn.add(urn);
    const below = (upstreams[urn] ?? []).flatMap(({ upstream }, n, all) =>
      n === all.length - 1
        ? draw(upstream, `${indent}└─ `, `${indent}   `)
        : draw(upstream, `${indent}├─ `, `${indent}│  `),
    );
    return [branch + lineOf(hop), ...below];
  };
  return draw(subjectUrn, "", "");
}

/** The lineage as a tree with each hop's state, then the verdict. Plain text for a terminal. */
export function renderDiagnosis(diagnosis: Diagnosis): string {
  const { verdict, confidence, asOf, summary, otherFaults, changes, evidence } = diagnosis;
  const named = (label: string, urns: string[]): string[] =>
    urns.length > 0 ? [`${label}: ${listOf(urns.map(nameOf), 10)}`] : [];
  return [
    ...treeOf(diagnosis),
    "",
    `${verdict} (confidence ${confidence}, as of ${asOf})`,
    summary,
    ...otherFaults.map(({ urn, description }) => `Separately, ${nameOf(urn)} ${description}`),
    ...changes
      .slice(verdict === "real_world_anomaly" ? 1 : 0, 5)
      .map(({ urn, description }) => `Changed in ${nameOf(urn)}: ${description}`),
    ...named("Symptoms", diagnosis.symptoms),
    ...named("Features reached", diagnosis.affectedFeatures),
    ...named("Deployments", diagnosis.deployments),
    ...named("Other models fed by the culprit", diagnosis.otherModels),
    ...new Set(evidence.flatMap(({ configure }) => (configure ? `To see more: ${configure}` : []))),
  ]
    .map((line) => line.replace(/\p{Cc}/gu, " "))
    .join("\n");
}
