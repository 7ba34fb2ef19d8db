import { range, uniq, uniqBy } from "es-toolkit";
import pMap from "p-map";
import { type Entity, isLive } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { chooseVersion, chooseVersions, type ServingVersion, VERSION_ASPECTS } from "./serving.ts";
import { entityTypeOf, parseUrn } from "./urn.ts";

// Reads the versions behind a model group or a deployment.

type Reader = Pick<DataHub, "read" | "graph">;

/** How many version numbers past the graph index's highest are tried. */
const UNINDEXED_VERSIONS = 10;
const STOPPED = ["OUT_OF_SERVICE", "FAILED", "DELETING"];

/** Whether a URN keeps its meaning across retrains, by standing for whichever version serves. */
export function hasVersions(urn: string): boolean {
  return ["mlModelGroup", "mlModelDeployment"].includes(entityTypeOf(urn));
}

export function isModel(urn: string): boolean {
  return entityTypeOf(urn) === "mlModel" || hasVersions(urn);
}

/** The groups and deployments that a version says it belongs to. */
export function parentsOf(version: Entity | undefined): string[] {
  const { groups = [], deployments = [] } = version?.aspects.mlModelProperties ?? {};
  return uniq([...groups, ...deployments]);
}

/**
 * The graph index lags an ingestion, and a retrain is what gets asked about just after one. MLflow's and Unity Catalog's
 * connectors name a version after its group and its number, so the next numbers can be read directly.
 */
function likelySuccessors(group: string, indexed: string[]): string[] {
  const [platform, name, env] = parseUrn(group)?.parts ?? [];
  const start = `urn:li:mlModel:(${platform},${name}`;
  const numbered = indexed.flatMap((urn) => {
    const [, separator = "", number] =
      (urn.startsWith(start) && /^(\D*)(\d+),\w+\)$/.exec(urn.slice(start.length))) || [];
    return number ? [{ separator, number: Number(number) }] : [];
  });
  const { separator, number } = numbered.sort((a, b) => b.number - a.number)[0] ?? { separator: "_", number: 0 };
  return range(1, UNINDEXED_VERSIONS + 1).map((step) => `${start}${separator}${number + step},${env})`);
}

async function groupCandidates(datahub: Reader, group: string): Promise<Entity[]> {
  const related = (await datahub.graph.neighbours([group], "UPSTREAM")).get(group) ?? [];
  const indexed = related.filter((urn) => entityTypeOf(urn) === "mlModel");
  return [...(await datahub.read([...indexed, ...likelySuccessors(group, indexed)], VERSION_ASPECTS)).values()];
}

/** The index may still name the version that has just been replaced, so the rest of its group is read too. */
async function deploymentCandidates(datahub: Reader, deployment: string): Promise<Entity[]> {
  const urns = await datahub.graph.incoming(deployment, "DeployedTo");
  const indexed = [...(await datahub.read(urns, VERSION_ASPECTS)).values()];
  const groups = uniq(indexed.flatMap(({ aspects }) => aspects.mlModelProperties?.groups ?? []));
  const others = await pMap(groups, (group) => groupCandidates(datahub, group), { concurrency: 4 });
  return uniqBy([...indexed, ...others.flat()], ({ urn }) => urn);
}

/** The live versions that name this group or deployment as theirs. */
export async function readVersionsOf(datahub: Reader, parent: string): Promise<Entity[]> {
  const find = entityTypeOf(parent) === "mlModelGroup" ? groupCandidates : deploymentCandidates;
  return (await find(datahub, parent)).filter((version) => isLive(version) && parentsOf(version).includes(parent));
}

/** What a group or a deployment stands for at a time. That is one version, unless a deployment hosts several models. */
export async function readServing(datahub: Reader, parent: string, at?: number): Promise<ServingVersion[]> {
  const versions = await readVersionsOf(datahub, parent);
  if (versions.length === 0) return [];
  if (entityTypeOf(parent) === "mlModelDeployment")
    return chooseVersions(versions, { isRunning: (urn) => urn === parent, at });
  const deployments = await datahub.read(
    versions.flatMap(({ aspects }) => aspects.mlModelProperties?.deployments ?? []),
    ["status", "mlModelDeploymentProperties"],
  );
  const isRunning = (urn: string): boolean => {
    const deployment = deployments.get(urn);
    return isLive(deployment) && !STOPPED.includes(deployment.aspects.mlModelDeploymentProperties?.status ?? "");
  };
  return [chooseVersion(versions, { isRunning, at })];
}
