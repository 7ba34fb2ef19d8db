import { uniq } from "es-toolkit";
import { type Entity, isLive } from "../../datahub/aspects.ts";
import type { DataHub } from "../../datahub/client.ts";
import { datasetUrn, parseDatasetUrn } from "../../datahub/urn.ts";
import { schemaOf } from "../../diagnosis/lineage/tables.ts";
import type { DbtNode } from "../api.ts";
import type { Ingested } from "./deployment.ts";

/** A node of the branch, with its place in DataHub. */
export interface Placed {
  node: DbtNode;
  ingested: Ingested | undefined;
  /** Its dbt entity, as DataHub has it. */
  entity: Entity | undefined;
  urn: string;
  /** Its table in the warehouse. An ephemeral model has none. */
  tables: string[];
  /** Production's database, where it is known, and schema for it. */
  namespace: string[];
  /** DataHub has neither its dbt entity nor its table. */
  isNew: boolean;
  columnsBefore: string[];
  /** Its columns on the branch, once it has been compared. */
  columns: string[];
  /** Whether its SQL may differ on the branch, once it has been compared. */
  edited: boolean;
}

const ASPECTS = ["status", "siblings", "schemaMetadata", "viewProperties"];

export function tablesOf(entity: Entity | undefined): string[] {
  return (entity?.aspects.siblings?.siblings ?? []).filter((urn) => parseDatasetUrn(urn)?.platform !== "dbt");
}

/** The URN that lineage gives for a node: that of its table, unless it has none or is a source that DataHub knows. */
export function lineageUrnOf({ node, ingested, urn, tables }: Placed): string {
  return node.type === "source" && ingested ? urn : (tables[0] ?? urn);
}

/** A neighbour's URN with its last parts replaced, in lower case if the connector has made the neighbour's so. */
function urnBeside(neighbour: string, parts: string[]): string {
  const { platform = "", name = "", env } = parseDatasetUrn(neighbour) ?? {};
  const own = parts.map((part) => (name === name.toLowerCase() ? part.toLowerCase() : part));
  return datasetUrn(platform, [...name.split(".").slice(0, -parts.length), ...own].join("."), env);
}

/** Places the enabled nodes. One that DataHub lacks is named after a node that the branch builds in the same schema. */
export async function placeNodes(
  nodes: DbtNode[],
  matches: Map<string, Ingested>,
  datahub: DataHub,
): Promise<Map<string, Placed>> {
  const entities = await datahub.read(
    [...matches.values()].map(({ urn }) => urn),
    ASPECTS,
  );
  const namespacesOf = ({ database, schema }: DbtNode): string[] => [`${database}.${schema}`, `${database}`, ""];
  const neighbours = new Map<string, Ingested>();
  for (const node of nodes) {
    const ingested = matches.get(node.id);
    if (!ingested) continue;
    const hasTable = tablesOf(entities.get(ingested.urn)).length > 0;
    for (const key of namespacesOf(node)) if (hasTable || !neighbours.has(key)) neighbours.set(key, ingested);
  }

  const places = nodes.map((node) => {
    const ingested = matches.get(node.id);
    if (ingested) {
      const tables = tablesOf(entities.get(ingested.urn));
      return { node, ingested, urn: ingested.urn, tables, namespace: ingested.address.slice(0, -1) };
    }
    const nearness = namespacesOf(node).findIndex((key) => neighbours.has(key));
    const neighbour = neighbours.get(namespacesOf(node)[nearness] ?? "");
    const { address = [], urn = datasetUrn("dbt", "") } = neighbour ?? {};
    const own = [node.database ?? "", node.schema, node.name].slice(-Math.min(nearness + 1, address.length || 3));
    return {
      node,
      ingested,
      urn: urnBeside(urn, own),
      tables: node.ephemeral ? [] : tablesOf(entities.get(urn)).map((table) => urnBeside(table, own)),
      namespace: [...address.slice(0, -own.length), ...own].slice(0, -1),
    };
  });

  const others = await datahub.read(
    places.flatMap(({ ingested, urn, tables }) => (ingested ? tables : [urn, ...tables])),
    ["status", "schemaMetadata"],
  );
  return new Map(
    places.map((place) => {
      const entity = entities.get(place.urn);
      const twins = [...place.tables.map((urn) => others.get(urn)), entity ?? others.get(place.urn)].filter(isLive);
      // Without a catalog.json, the dbt entity has only the columns that are documented.
      const names = twins.flatMap((twin) => schemaOf(twin).columns.map(({ name }) => name.toLowerCase()));
      const columns = uniq(names);
      const isNew = twins.length === 0;
      return [place.node.id, { ...place, entity, isNew, columnsBefore: columns, columns, edited: false }];
    }),
  );
}
