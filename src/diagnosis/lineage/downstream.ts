import { type Entity, isLive } from "../../datahub/aspects.ts";
import { inputsOf, LINEAGE_ASPECTS, outputsOf } from "../../datahub/lineage.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { DataSources } from "./upstream.ts";

export interface Downstream {
  /** Every live entity below the table, its siblings included and itself left out. Sorted. */
  urns: string[];
  models: string[];
  truncated: boolean;
}

/** Everything that some tables feed, through jobs, runs, siblings and features, with two GMS calls for each level. */
export async function walkDownstream(
  start: string | string[],
  { datahub, config }: Pick<DataSources, "datahub" | "config">,
): Promise<Downstream> {
  const { max_depth, max_entities } = config.diagnosis;
  const aspectsOf = (urn: string): string[] => ["status", ...(LINEAGE_ASPECTS[entityTypeOf(urn)] ?? [])];
  const tables = new Set([start].flat());
  const found = new Set<string>();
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
      found.add(urn);
      reached.push(entity);
    }
    arrivals = reached
      .flatMap(({ urn: from, aspects }) => [
        ...[...outputsOf(aspects), ...(aspects.siblings?.siblings ?? [])].map((urn) => ({ urn })),
        ...(neighbours.get(from) ?? []).map((urn) => ({ urn, from })),
      ])
      .filter(({ urn }) => !found.has(urn));
  }

  const urns = [...found].filter((urn) => !tables.has(urn)).sort();
  return { urns, models: urns.filter((urn) => entityTypeOf(urn) === "mlModel"), truncated };
}
