import { range } from "es-toolkit";
import { type Entity, MAX_VERSIONS } from "./aspects.ts";
import { datasetUrn, parseDatasetUrn } from "./urn.ts";

// With `materialize_dataset_inputs`, MLflow's connector overwrites a table's schema with that of the data frame that a
// run logged. That says nothing about the table, and would look like dropped and retyped columns.

/** The aspects as GMS has them, at the latest row or an earlier one. */
export type ReadStored = (urn: string, aspect: string, row: number) => Promise<Entity | undefined>;

const MLFLOW_TYPES = new Set(["boolean", "integer", "long", "float", "double", "string", "binary", "datetime"]);

/** Any schema that DataHub's SDK builds from names and types looks like this, so it is only a first test. */
export function mayBeFrameSchema({ urn, aspects: { schemaMetadata: schema } }: Entity): boolean {
  return (
    schema?.schemaName === "" &&
    schema.fields.every(({ nativeDataType }) => MLFLOW_TYPES.has(nativeDataType)) &&
    parseDatasetUrn(urn)?.platform !== "mlflow"
  );
}

export async function isFrameSchema(entity: Entity, read: ReadStored): Promise<boolean> {
  if (!mayBeFrameSchema(entity)) return false;
  if (entity.stamps.schemaMetadata?.run?.id?.startsWith("mlflow-")) return true;
  // A run that DataHub's UI started has an opaque id. The connector also writes a dataset of its own, with the same name.
  const logged = await read(datasetUrn("mlflow", parseDatasetUrn(entity.urn)?.name ?? ""), "upstreamLineage", 0);
  return logged?.aspects.upstreamLineage?.upstreams.some(({ dataset }) => dataset === entity.urn) ?? false;
}

/** Gives a table the last schema that was its own in place of a data frame's, or none if DataHub has kept none. */
export async function withOwnSchema(entity: Entity, read: ReadStored): Promise<Entity> {
  if (!(await isFrameSchema(entity, read))) return entity;
  const { schemaMetadata: _, ...aspects } = entity.aspects;
  const { schemaMetadata: stamp, ...stamps } = entity.stamps;
  const latest = Number(stamp?.version);
  for (const row of range(latest - 1, Math.max(0, latest - MAX_VERSIONS), -1)) {
    const earlier = await read(entity.urn, "schemaMetadata", row);
    if (earlier?.aspects.schemaMetadata && !mayBeFrameSchema(earlier))
      return { ...entity, aspects: { ...aspects, schemaMetadata: earlier.aspects.schemaMetadata } };
  }
  return { ...entity, aspects, stamps };
}
