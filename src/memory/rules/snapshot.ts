import { compact, uniq } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { type AspectName, type Aspects, type Entity, isLive } from "../../datahub/aspects.ts";
import { squeeze } from "../../datahub/intent.ts";
import { columnEdgesOf, inputsOf, LINEAGE_ASPECTS, outputsOf } from "../../datahub/lineage.ts";
import { uniqueKeyTestedBy } from "../../datahub/unique-tests.ts";
import { entityTypeOf, isDbt } from "../../datahub/urn.ts";
import { type Column, columnName, columnsOf, sorted } from "./columns.ts";

/** The SQL that defines a view, a dbt model, a chart or a job. */
export interface SqlDefinition {
  /** What people wrote, which for dbt is a template. The catalog does not hold it for a job. */
  authored: string;
  /** The statements that a run made of it. */
  compiled: string[];
  /** Version 0.1.0 stored it, and kept too little of it to parse. */
  abridged?: true;
}

/** The meaning of an entity's metadata, without audit stamps or ordering. It is stored as JSON. */
export interface Snapshot {
  /** Those that version 0.1.0 stored have none: see `upgrade.ts`. */
  format: 2;
  urn: string;
  state: "live" | "soft-deleted" | "deleted";
  deprecated: boolean;
  /** Null if the catalog holds no schema for it. */
  columns: Column[] | null;
  /** dbt was ingested without its catalog file, so the schema may list only the documented columns. */
  fromManifest?: true;
  /** For an assertion, the columns that it tests for uniqueness in its one output. */
  key: string[];
  /** The glossary terms attached to it or, for a term, those that it contains. */
  terms: string[];
  definition: string | null;
  sql: SqlDefinition | null;
  inputs: string[];
  outputs: string[];
  siblings: string[];
  /** The columns that a chart or dashboard reads. */
  fields: string[];
  /** Column lineage, with column names in lower case. */
  derivations: [entity: string, column: string, fromEntity: string, fromColumn: string][];
  /** Digests of what is worth a note when it changes, and never a doubt. */
  trimmings: { description: string; tags: string; links: string };
}

const COMMON: AspectName[] = [
  "status",
  "deprecation",
  "ownership",
  "globalTags",
  "glossaryTerms",
  "institutionalMemory",
];

const PARTICULAR: Record<string, AspectName[]> = {
  dataset: [
    "schemaMetadata",
    "editableSchemaMetadata",
    "viewProperties",
    "datasetProperties",
    "editableDatasetProperties",
  ],
  glossaryTerm: ["glossaryTermInfo", "glossaryRelatedTerms"],
  assertion: ["assertionInfo"],
  dataJob: ["dataTransformLogic"],
  chart: ["chartQuery", "inputFields"],
  dashboard: ["inputFields"],
  corpuser: ["corpUserStatus"],
};

/** Every aspect that can change what Vigil says about a memory. */
export const MEANINGFUL_ASPECTS = uniq(
  [COMMON, ...Object.values(PARTICULAR), ...Object.values(LINEAGE_ASPECTS)].flat(),
);

export function meaningfulAspectsOf(urn: string): AspectName[] {
  const type = entityTypeOf(urn);
  if (type === "schemaField") return ["glossaryTerms", "deprecation"];
  return [...COMMON, ...(PARTICULAR[type] ?? []), ...(LINEAGE_ASPECTS[type] ?? [])];
}

function sqlOf(
  urn: string,
  { viewProperties: view, chartQuery, dataTransformLogic }: Partial<Aspects>,
): SqlDefinition | null {
  const authored = view?.viewLogic ?? chartQuery?.rawQuery ?? "";
  const statements = dataTransformLogic?.transforms.map((transform) => transform.queryStatement?.value) ?? [];
  // Other connectors only indent what they put in this field.
  const compiled = compact(isDbt(urn) ? [view?.formattedViewLogic] : statements);
  return authored.trim() || compiled.length > 0 ? { authored, compiled } : null;
}

function trimmingsOf(aspects: Partial<Aspects>): Snapshot["trimmings"] {
  const short = (items: string[] | undefined): string => digest(sorted(items)).slice(0, 12);
  const fields = [
    ...(aspects.schemaMetadata?.fields ?? []),
    ...(aspects.editableSchemaMetadata?.editableSchemaFieldInfo ?? []),
  ];
  const described = [aspects.datasetProperties, aspects.editableDatasetProperties, ...fields];
  return {
    description: short(described.map((holder) => squeeze(holder?.description ?? "")).filter(Boolean)),
    tags: short(aspects.globalTags?.tags.map(({ tag }) => tag).filter((tag) => !tag.startsWith("urn:li:tag:vigil."))),
    links: short(aspects.institutionalMemory?.elements.map(({ url }) => url)),
  };
}

export function snapshotOf(urn: string, entity: Entity | undefined): Snapshot {
  const aspects: Partial<Aspects> = entity?.aspects ?? {};
  const { schemaMetadata: schema, mlFeatureTableProperties: features } = aspects;
  const keyPaths = [
    ...(schema?.primaryKeys ?? []),
    ...(schema?.fields ?? []).flatMap((field) => (field.isPartOfKey ? field.fieldPath : [])),
  ];
  const derivations = columnEdgesOf(aspects).map(({ to, from }) =>
    JSON.stringify([to.entity, columnName(to.path).toLowerCase(), from.entity, columnName(from.path).toLowerCase()]),
  );
  const test = uniqueKeyTestedBy(aspects.assertionInfo);
  const properties = aspects.datasetProperties?.customProperties;
  return {
    format: 2,
    ...(properties?.dbt_unique_id && !properties.catalog_type && { fromManifest: true }),
    urn,
    state: isLive(entity) ? "live" : entity === undefined ? "deleted" : "soft-deleted",
    deprecated: aspects.deprecation?.deprecated === true,
    columns: columnsOf(aspects),
    key: sorted(features?.mlPrimaryKeys ?? (test?.columns ?? keyPaths).map(columnName)),
    terms: sorted(
      aspects.glossaryRelatedTerms?.hasRelatedTerms ?? aspects.glossaryTerms?.terms.map((term) => term.urn),
    ),
    definition: squeeze(aspects.glossaryTermInfo?.definition ?? "") || null,
    sql: sqlOf(urn, aspects),
    inputs: inputsOf(aspects),
    outputs: test ? [test.dataset] : outputsOf(aspects),
    siblings: sorted(aspects.siblings?.siblings),
    fields: sorted(aspects.inputFields?.fields.map((field) => field.schemaFieldUrn)),
    derivations: sorted(derivations).map((derivation) => JSON.parse(derivation)),
    trimmings: trimmingsOf(aspects),
  };
}
