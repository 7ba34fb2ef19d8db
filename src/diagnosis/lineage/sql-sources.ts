import { maxBy } from "es-toolkit";
import type { Entity, Stamp } from "../../datahub/aspects.ts";
import { outputsOf } from "../../datahub/lineage.ts";
import { entityTypeOf, parseDatasetUrn } from "../../datahub/urn.ts";

/** Where the catalog holds a table's SQL. */
export interface SqlSource {
  urn: string;
  aspect: "viewProperties" | "queryProperties" | "dataTransformLogic";
  /** A job's SQL is a list, and this is the place in it. */
  position: number;
  stamp: Stamp;
  /** An incremental table and a snapshot keep rows that earlier runs wrote. */
  materialization: "view" | "table" | "incremental" | "snapshot";
}

export interface SqlText {
  /** As it is run. */
  text: string;
  /** As its authors wrote it. For dbt this is the template. */
  authored: string;
}

export function sqlTextOf(
  { urn, aspect, position }: Pick<SqlSource, "urn" | "aspect" | "position">,
  entity: Entity | undefined,
): SqlText | undefined {
  const { viewProperties: view, queryProperties: query, dataTransformLogic: job } = entity?.aspects ?? {};
  const authored = {
    viewProperties: view?.viewLogic,
    queryProperties: query?.statement.value,
    dataTransformLogic: job?.transforms[position]?.queryStatement?.value,
  }[aspect];
  const compiled =
    aspect === "viewProperties" && parseDatasetUrn(urn)?.platform === "dbt" ? view?.formattedViewLogic : undefined;
  return authored ? { text: compiled ?? authored, authored } : undefined;
}

function materializationOf({ aspects }: Entity): SqlSource["materialization"] {
  const stated = aspects.datasetProperties?.customProperties?.materialization;
  if (stated === "incremental" || stated === "snapshot") return stated;
  return aspects.viewProperties?.materialized === false ? "view" : "table";
}

/** The queries that a table's lineage names. They are entities of their own, which the walk does not read. */
export function queriesOf(entity: Entity | undefined): string[] {
  return [...new Set(entity?.aspects.upstreamLineage?.upstreams.flatMap(({ query }) => query ?? []))].sort();
}

/**
 * The SQL that may build a table: its own or its twin's definition, failing that the queries on its lineage, and failing
 * those its jobs' transforms. `producers` are the hops directly above it.
 */
export function sqlSourcesOf(table: string, producers: string[], entities: Map<string, Entity>): SqlSource[] {
  const sourcesIn = (urns: string[], aspect: SqlSource["aspect"]): SqlSource[] =>
    urns.flatMap((urn) => {
      const entity = entities.get(urn);
      const stamp = entity?.stamps[aspect];
      if (!entity || !stamp) return [];
      const positions =
        aspect === "dataTransformLogic" ? [...(entity.aspects.dataTransformLogic?.transforms.keys() ?? [])] : [0];
      const sources = positions.map((position) => ({
        urn,
        aspect,
        position,
        stamp,
        materialization: materializationOf(entity),
      }));
      return sources.filter((source) => sqlTextOf(source, entity));
    });
  const twins = (entities.get(table)?.aspects.siblings?.siblings ?? []).toSorted();
  const copied = producers.filter(
    (urn) => parseDatasetUrn(urn)?.platform === "dbt" && parseDatasetUrn(urn)?.name === parseDatasetUrn(table)?.name,
  );
  // A view's definition can come from both dbt and the warehouse's connector. The one that changed last is used. dbt's
  // gets an hour's advantage, because it has the text that people wrote.
  const changedAt = ({ urn, stamp }: SqlSource): number =>
    (stamp.version === "1" ? 0 : stamp.time) + (urn === table ? 0 : 3_600_000);
  const isUsable = (source: SqlSource): boolean => !sqlTextOf(source, entities.get(source.urn))?.text.includes("{{");
  const definitions = sourcesIn([...new Set([...twins, ...copied, table])], "viewProperties");
  const definition = maxBy(definitions.filter(isUsable), changedAt) ?? definitions[0];
  if (definition) return [definition];
  const queries = sourcesIn(queriesOf(entities.get(table)), "queryProperties");
  const jobs = producers.filter(
    (urn) => entityTypeOf(urn) === "dataJob" && outputsOf(entities.get(urn)?.aspects ?? {}).includes(table),
  );
  return queries.length > 0 ? queries : sourcesIn(jobs, "dataTransformLogic");
}
