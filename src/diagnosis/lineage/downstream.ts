import pMap from "p-map";
import { type Entity, isLive } from "../../datahub/aspects.ts";
import { inputsOf, LINEAGE_ASPECTS, outputsOf } from "../../datahub/lineage.ts";
import { isLinkUrn, linkOf } from "../../datahub/links.ts";
import { hasVersions, parentsOf, readVersionsOf } from "../../datahub/model-versions.ts";
import { chooseVersions, VERSION_ASPECTS } from "../../datahub/serving.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { WalkSources } from "./upstream.ts";

export interface Downstream {
  /** Every live entity below the table, its siblings and its models' groups included and itself left out. Sorted. */
  urns: string[];
  /** One version of each model: a preferred one, or else the one that serves. A retrain does not add a model. */
  models: string[];
  /** The groups and deployments of every version. */
  parents: string[];
  truncated: boolean;
}

function aspectsOf(urn: string): string[] {
  const type = entityTypeOf(urn);
  const others = type === "mlModel" ? VERSION_ASPECTS : isLinkUrn(urn) ? ["dataProcessInstanceProperties"] : [];
  return ["status", ...(LINEAGE_ASPECTS[type] ?? []), ...others];
}

/** A link on a group or a deployment covers the versions that have come since its outputs were written. */
async function versionsLinkedBy(entities: Entity[], datahub: WalkSources["datahub"]): Promise<Entity[]> {
  const parents = entities.flatMap((entity) => linkOf(entity)?.model ?? []).filter(hasVersions);
  return (await pMap(parents, (parent) => readVersionsOf(datahub, parent), { concurrency: 4 })).flat();
}

/** Everything that some tables feed, through jobs, runs, siblings and features, with two GMS calls for each level. */
export async function walkDownstream(
  start: string | string[],
  { datahub, config }: Pick<WalkSources, "datahub" | "config">,
  preferred: string[] = [],
): Promise<Downstream> {
  const { max_depth, max_entities } = config.diagnosis;
  const tables = new Set([start].flat());
  const found = new Map<string, Entity>();
  // An entry with `from` came from the graph index, which lags, so the entity's own aspects must confirm the edge.
  let arrivals: { urn: string; from?: string }[] = [...tables].map((urn) => ({ urn }));
  let truncated = false;

  for (let depth = 0; arrivals.length > 0; depth++) {
    const unseen = [...new Set(arrivals.map(({ urn }) => urn))].sort();
    const level = depth > max_depth ? [] : unseen.slice(0, max_entities - found.size);
    truncated ||= level.length < unseen.length;
    const [read, neighbours] = await Promise.all([
      datahub.read(level, aspectsOf),
      datahub.graph.neighbours(level, "DOWNSTREAM"),
    ]);
    const inputs = new Map([...read].map(([urn, { aspects }]) => [urn, new Set(inputsOf(aspects))]));
    const inLevel = new Set(level);
    const reached: Entity[] = [];
    for (const { urn, from } of arrivals) {
      const entity = read.get(urn) ?? { urn, aspects: {}, stamps: {} };
      if (found.has(urn) || !inLevel.has(urn) || (depth > 0 && !isLive(entity))) continue;
      if (from && !inputs.get(urn)?.has(from)) continue;
      found.set(urn, entity);
      reached.push(entity);
    }
    const linked = await versionsLinkedBy(reached, datahub);
    arrivals = reached
      .flatMap(({ urn: from, aspects }) => [
        ...[...outputsOf(aspects), ...(aspects.siblings?.siblings ?? [])].map((urn) => ({ urn })),
        ...(neighbours.get(from) ?? []).map((urn) => ({ urn, from })),
      ])
      .concat(linked.map(({ urn }) => ({ urn })))
      .filter(({ urn }) => !found.has(urn));
  }

  const below = [...found.values()].filter(({ urn }) => !tables.has(urn));
  const versions = below.filter(({ urn }) => entityTypeOf(urn) === "mlModel");
  const parents = [...new Set(versions.flatMap(parentsOf))].sort();
  const groups = parents.filter((urn) => entityTypeOf(urn) === "mlModelGroup");
  return {
    urns: [...new Set([...below.map(({ urn }) => urn), ...groups])].sort(),
    models: chooseVersions(versions, { isRunning: () => true }, preferred).map(({ urn }) => urn),
    parents,
    truncated,
  };
}
