import { groupBy } from "es-toolkit";
import { listOf } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, Fault, HopEvidence } from "../diagnosis/diagnosis.ts";
import { reach } from "../diagnosis/lineage/reach.ts";

const TYPE_NAMES: Record<string, string> = {
  mlModel: "model",
  mlModelGroup: "model group",
  mlModelDeployment: "deployment",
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
  /** A dbt sibling or a run has no data of its own, so its upstreams are drawn in its place. */
  const isHidden = (urn: string): boolean => {
    const { state, type } = hops.get(urn) ?? {};
    return state === "pass-through" && (type === "dataset" || type === "dataProcessInstance") && urn in upstreams;
  };
  const shownAbove = (start: string): string[] => {
    const next = (urn: string): string[] =>
      urn === start || isHidden(urn) ? (upstreams[urn] ?? []).map(({ upstream }) => upstream) : [];
    return [...reach([start], next).keys()].filter((urn) => urn !== start && !isHidden(urn));
  };
  const drawn = new Set<string>();
  const draw = (urn: string, branch: string, indent: string): string[] => {
    const hop = hops.get(urn);
    if (!hop || drawn.has(urn)) return [`${branch}${nameOf(urn)} (shown above)`];
    drawn.add(urn);
    const below = shownAbove(urn).flatMap((upstream, n, all) =>
      n === all.length - 1
        ? draw(upstream, `${indent}└─ `, `${indent}   `)
        : draw(upstream, `${indent}├─ `, `${indent}│  `),
    );
    return [branch + lineOf(hop), ...below];
  };
  return draw(subjectUrn, "", "");
}

/** What backs a fault: its owners, the figures from running its SQL, its deploy's diff, and a query to run. */
function proofOf({ urn, owners = [], recomputed = {}, deploy, query }: Fault): string[] {
  const indented = (text: string): string[] => text.split("\n").map((line) => `    ${line}`);
  const figures = Object.entries(recomputed).map(([name, value]) => `${name.replaceAll("_", " ")} ${value}`);
  return [
    "",
    `${nameOf(urn)}, ${owners.length > 0 ? `owned by ${listOf(owners.map(nameOf))}` : "which has no owner in DataHub"}`,
    ...(figures.length > 0 ? [`  Recomputed: ${figures.join(", ")}`] : []),
    ...(deploy ? ["  The change:", ...indented(deploy.diff)] : []),
    ...(query ? ["  To see it:", ...indented(query)] : []),
  ];
}

/** The lineage as a tree with each hop's state, then the verdict. Plain text for a terminal. */
export function renderDiagnosis(diagnosis: Diagnosis): string {
  const { verdict, confidence, asOf, summary, culprit, otherFaults, changes, evidence, nextStep } = diagnosis;
  const named = (label: string, urns: string[]): string[] =>
    urns.length > 0 ? [`${label}: ${listOf(urns.map(nameOf), 10)}`] : [];
  const remedies = evidence.flatMap(({ configure }) => (configure && !nextStep?.includes(configure) ? configure : []));
  return [
    ...treeOf(diagnosis),
    "",
    `${verdict} (confidence ${confidence}, as of ${asOf})`,
    summary,
    ...otherFaults.map(({ urn, description }) => `Separately, ${nameOf(urn)} ${description}`),
    ...changes
      .slice(verdict === "real_world_anomaly" && changes[0]?.ongoing ? 1 : 0, 5)
      .map(({ urn, description }) => `Changed in ${nameOf(urn)}: ${description}`),
    ...evidence.flatMap(({ name, notes = [] }) => notes.map((note) => `Note: ${name} ${note}`)),
    ...named("Symptoms", diagnosis.symptoms),
    ...named("Features reached", diagnosis.affectedFeatures),
    ...named("Deployments", diagnosis.deployments),
    ...named("Other models fed by the culprit", diagnosis.otherModels),
    ...[...new Set(remedies)].map((remedy) => `To see more: ${remedy}`),
    ...(culprit ? [culprit, ...otherFaults].flatMap(proofOf) : []),
    ...(nextStep ? ["", nextStep] : []),
  ]
    .map((line) => line.replace(/\p{Cc}/gu, " "))
    .join("\n");
}
