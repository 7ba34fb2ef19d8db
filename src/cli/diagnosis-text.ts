import { groupBy } from "es-toolkit";
import { labelsAmong } from "../datahub/labels.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, Fault, HopEvidence } from "../diagnosis/diagnosis.ts";
import { reach } from "../diagnosis/lineage/reach.ts";
import { type FoldedGraph, foldTwins } from "../diagnosis/twins.ts";

type Labels = (urn: string) => string;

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

function lineOf({ urn, type, state, why, findings }: HopEvidence, labelOf: Labels): string {
  const name = labelOf(urn);
  const platform = /dataPlatform:([^,]+)/.exec(urn)?.[1];
  const kind = type === "dataset" ? platform : (TYPE_NAMES[type] ?? type);
  if (state === "pass-through") return name.endsWith(`(${kind})`) ? name : `${name} (${kind})`;
  const label = state === "culprit" ? "CULPRIT" : state;
  return `${name}  [${label}${findings[0] ? `: ${findings[0].failureClass}` : ""}] ${why}`;
}

function treeOf({ evidence, edges }: FoldedGraph, subjectUrn: string, labelOf: Labels): string[] {
  const hops = new Map(evidence.map((hop) => [hop.urn, hop]));
  const upstreams = groupBy(edges, ({ downstream }) => downstream);
  /** An ephemeral dbt model or a run has no data of its own, so its upstreams are drawn in its place. */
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
    if (!hop || drawn.has(urn)) return [`${branch}${labelOf(urn)} (shown above)`];
    drawn.add(urn);
    const below = shownAbove(urn).flatMap((upstream, n, all) =>
      n === all.length - 1
        ? draw(upstream, `${indent}└─ `, `${indent}   `)
        : draw(upstream, `${indent}├─ `, `${indent}│  `),
    );
    return [branch + lineOf(hop, labelOf), ...below];
  };
  return draw(subjectUrn, "", "");
}

/** What backs a fault: its owners, the figures from running its SQL, its deploy's diff, and a query to run. */
function proofOf({ urn, owners = [], recomputed = {}, deploy, query }: Fault, labelOf: Labels): string[] {
  const indented = (text: string): string[] => text.split("\n").map((line) => `    ${line}`);
  const figures = Object.entries(recomputed).map(([name, value]) => `${name.replaceAll("_", " ")} ${value}`);
  return [
    "",
    `${labelOf(urn)}, ${owners.length > 0 ? `owned by ${owners.map(nameOf).join(", ")}` : "which has no owner in DataHub"}`,
    ...(figures.length > 0 ? [`  Recomputed: ${figures.join(", ")}`] : []),
    ...(deploy ? ["  The change:", ...indented(deploy.diff)] : []),
    ...(query ? ["  To see it:", ...indented(query)] : []),
  ];
}

/** The lineage as a tree with each hop's state, then the verdict. Plain text for a terminal. */
export function renderDiagnosis(diagnosis: Diagnosis): string {
  const { verdict, confidence, asOf, summary, culprit, otherFaults, changes, evidence, nextStep } = diagnosis;
  const { subjectUrn, otherModels, dashboards = [], deployments } = diagnosis;
  const graph = foldTwins(diagnosis);
  const labelOf = labelsAmong([...graph.evidence.map(({ urn }) => urn), ...otherModels]);
  const listed = (label: string, names: string[]): string[] =>
    names.length > 0 ? [`${label}: ${names.join(", ")}`] : [];
  const named = (label: string, urns: string[]): string[] => listed(label, urns.map(labelOf));
  const remedies = evidence.flatMap(({ configure }) => (configure && !nextStep?.includes(configure) ? configure : []));
  return [
    ...treeOf(graph, subjectUrn, labelOf),
    "",
    `${verdict} (confidence ${confidence}, as of ${asOf})`,
    summary,
    ...otherFaults.map(({ urn, description }) => `Separately, ${labelOf(urn)} ${description}`),
    ...changes
      .slice(verdict === "real_world_anomaly" && changes[0]?.ongoing ? 1 : 0, 5)
      .map(({ urn, description }) => `Changed in ${labelOf(urn)}: ${description}`),
    ...evidence.flatMap(({ urn, notes = [] }) => notes.map((note) => `Note: ${labelOf(urn)} ${note}`)),
    ...named("Symptoms", diagnosis.symptoms),
    ...named("Features reached", diagnosis.affectedFeatures),
    ...named("Deployments", deployments),
    ...named("Other models fed by the culprit", otherModels),
    ...listed(
      "Dashboards and charts fed by the culprit",
      dashboards.map(({ title }) => title),
    ),
    ...[...new Set(remedies)].map((remedy) => `To see more: ${remedy}`),
    ...(culprit ? [culprit, ...otherFaults].flatMap((fault) => proofOf(fault, labelOf)) : []),
    ...(nextStep ? ["", nextStep] : []),
  ]
    .map((line) => line.replace(/\p{Cc}/gu, " "))
    .join("\n");
}
