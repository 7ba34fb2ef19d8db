import { isEqual, uniq } from "es-toolkit";
import { retryOnConflict, StaleRevisionError } from "../base/conflict.ts";
import { digest } from "../base/digest.ts";
import { type Entity, isLive } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { inputsOf, outputsOf } from "./lineage.ts";
import { hasVersions, readVersionsOf } from "./model-versions.ts";
import { ABSENT, type Upsert } from "./proposals.ts";
import { ConflictError } from "./refusals.ts";
import { nameOf } from "./urn.ts";

// A link says which tables a model reads. It is stored as a run of Vigil's own, whose inputs are the tables and whose
// outputs are the model's versions. A run is the one entity that can declare both edges itself. The alternatives,
// `trainingJobs` and `mlModelTrainingData`, are aspects of the model that connectors overwrite.

export interface Link {
  /** The model group, deployment or single version that it was made for. */
  model: string;
  tables: string[];
}

const PREFIX = "urn:li:dataProcessInstance:vigil-link-";
/** Every link is a run of this pipeline, which is how they are listed. */
const PIPELINE = "urn:li:dataFlow:(vigil,links,PROD)";
const DESCRIPTION = 'Each run says which tables a model reads. Change them with "vigil link".';
const ASPECTS = ["status", "dataProcessInstanceProperties", "dataProcessInstanceInput", "dataProcessInstanceOutput"];

/** It is derived from the model, so a walk finds a link without the graph index, and from a version that is newer. */
export const linkUrnOf = (model: string): string => PREFIX + digest(model);
export const isLinkUrn = (urn: string): boolean => urn.startsWith(PREFIX);

export function linkOf(entity: Entity | undefined): Link | undefined {
  if (!isLive(entity) || !isLinkUrn(entity.urn)) return undefined;
  const model = entity.aspects.dataProcessInstanceProperties?.customProperties?.model;
  return model ? { model, tables: inputsOf(entity.aspects) } : undefined;
}

/** The links that were made for exactly these models. */
export async function readLinks(datahub: DataHub, models: string[]): Promise<Link[]> {
  return [...(await datahub.read(models.map(linkUrnOf), ASPECTS)).values()].flatMap((one) => linkOf(one) ?? []);
}

/** Every link that the graph index knows of. */
export async function listLinks(datahub: DataHub): Promise<Link[]> {
  const found = await datahub.read(await datahub.graph.incoming(PIPELINE, "InstanceOf"), ASPECTS);
  return [...found.values()].flatMap((one) => linkOf(one) ?? []).sort((a, b) => (a.model < b.model ? -1 : 1));
}

const edgesTo = (urns: string[]): object[] => urns.map((destinationUrn) => ({ destinationUrn }));

function descriptionOf(model: string, actor: string): Upsert[] {
  const urn = linkUrnOf(model);
  const created = { time: Date.now(), actor };
  const properties = { name: `Tables of ${nameOf(model)}`, customProperties: { model }, created };
  return [
    { urn: PIPELINE, aspect: "dataFlowInfo", value: { name: "Vigil links", description: DESCRIPTION } },
    { urn, aspect: "dataProcessInstanceProperties", value: properties },
    { urn, aspect: "dataProcessInstanceRelationships", value: { parentTemplate: PIPELINE, upstreamInstances: [] } },
  ];
}

/**
 * Changes the tables of a model's link, and points it at all of the model's versions. A link that is left with no table
 * is soft-deleted. It writes only what differs, on condition that nobody has changed the tables meanwhile.
 */
export function updateLink(
  datahub: DataHub,
  { model, actor }: { model: string; actor: string },
  change: (tables: string[]) => string[],
): Promise<Link> {
  const urn = linkUrnOf(model);
  return retryOnConflict(async () => {
    const entity = (await datahub.read([urn], ASPECTS)).get(urn);
    const before = linkOf(entity);
    const tables = uniq(change(before?.tables ?? [])).sort();
    if (!before && tables.length === 0) return { model, tables };
    const versions = hasVersions(model) ? (await readVersionsOf(datahub, model)).map((one) => one.urn) : [model];
    const outputs = tables.length > 0 ? versions.sort() : [];
    if (isEqual([tables, outputs], [before?.tables, outputsOf(entity?.aspects ?? {})])) return { model, tables };

    const ifVersion = entity?.stamps.dataProcessInstanceInput?.version ?? ABSENT;
    const proposals: Upsert[] = [
      ...(before ? [] : descriptionOf(model, actor)),
      { urn, aspect: "dataProcessInstanceInput", value: { inputs: [], inputEdges: edgesTo(tables) }, ifVersion },
      { urn, aspect: "dataProcessInstanceOutput", value: { outputs: [], outputEdges: edgesTo(outputs) } },
      { urn, aspect: "status", value: { removed: tables.length === 0 } },
    ];
    await datahub.propose(proposals).catch((error: unknown) => {
      if (!(error instanceof ConflictError)) throw error;
      throw new StaleRevisionError(`the link of ${nameOf(model)} changed meanwhile: try again`);
    });
    return { model, tables };
  });
}
