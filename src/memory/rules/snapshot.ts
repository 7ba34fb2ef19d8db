import { uniq } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { type AspectName, type Aspects, type Entity, isLive, type SchemaField } from "../../datahub/aspects.ts";
import { squeeze } from "../../datahub/intent.ts";
import { columnEdgesOf, inputsOf, LINEAGE_ASPECTS, outputsOf } from "../../datahub/lineage.ts";
import { entityTypeOf, plainPath } from "../../datahub/urn.ts";
import { sqlText, sqlTokens } from "./sql-tokens.ts";

export interface Column {
  name: string;
  type: string;
  /** The type that a v2 path gives. Avro sources put it there, and only a name in `type`. */
  shape: string | null;
  /** It has columns of its own, which its `type` may spell out. */
  nested: boolean;
  nullable: boolean;
  terms: string[];
}

/** The meaning of an entity's metadata, without audit stamps, ordering or whitespace. It is stored as JSON. */
export interface Snapshot {
  urn: string;
  state: "live" | "soft-deleted" | "deleted";
  deprecated: boolean;
  /** Null if the catalog holds no schema for it. */
  columns: Column[] | null;
  key: string[];
  terms: string[];
  definition: string | null;
  sql: string | null;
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
  glossaryTerm: ["glossaryTermInfo"],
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
  if (type === "schemaField") return ["glossaryTerms"];
  return [...COMMON, ...(PARTICULAR[type] ?? []), ...(LINEAGE_ASPECTS[type] ?? [])];
}

const sorted = (items: string[] = []): string[] => uniq(items).sort();

/** A column keeps its name through a change of type, though its v2 path does not. A topic's key has columns of its own. */
export function columnName(path: string): string {
  return /^\[version=[^\]]*\]\.\[key=true\]/i.test(path) ? `[key].${plainPath(path)}` : plainPath(path);
}

function shapeOf(path: string): string[] {
  const own = /(?:\[type=[^\]]*\]\.)+(?=[^.]*$)/.exec(path)?.[0];
  // A top-level field's path starts with the name of its record, which is no part of its type.
  const types = [...(own ?? "").matchAll(/\[type=([^\]]*)\]/g)].map((match) => match[1] as string);
  return own ? [(plainPath(path).includes(".") || types.length === 1 ? types : types.slice(1)).join(" of ")] : [];
}

function columnsOf({
  schemaMetadata,
  editableSchemaMetadata,
  mlFeatureProperties,
  mlPrimaryKeyProperties,
}: Partial<Aspects>): Column[] | null {
  const dataType = (mlFeatureProperties ?? mlPrimaryKeyProperties)?.dataType;
  if (dataType && dataType !== "UNKNOWN")
    return [{ name: "value", type: dataType, shape: null, nested: false, nullable: true, terms: [] }];
  if (!schemaMetadata) return null;
  // The members of a union have paths of their own, and one name.
  const members = new Map<string, SchemaField[]>();
  for (const field of schemaMetadata.fields)
    members.set(columnName(field.fieldPath), [...(members.get(columnName(field.fieldPath)) ?? []), field]);
  const edited = new Map(
    editableSchemaMetadata?.editableSchemaFieldInfo.map((info) => [columnName(info.fieldPath), info]),
  );
  const parents = new Set([...members.keys()].map((name) => name.slice(0, Math.max(0, name.lastIndexOf(".")))));
  return [...members.keys()].sort().map((name) => {
    const fields = members.get(name) ?? [];
    return {
      name,
      type: sorted(fields.map((field) => squeeze(field.nativeDataType))).join(" | "),
      shape: sorted(fields.flatMap((field) => shapeOf(field.fieldPath))).join(" | ") || null,
      nested: parents.has(name),
      nullable: fields.some((field) => field.nullable === true),
      terms: sorted(
        [...fields, edited.get(name)].flatMap((field) => field?.glossaryTerms?.terms.map((term) => term.urn) ?? []),
      ),
    };
  });
}

/** Authored SQL only: dbt's compiled SQL, in `formattedViewLogic`, changes with every date and target. */
function sqlOf({ viewProperties, chartQuery, dataTransformLogic }: Partial<Aspects>): string | null {
  const statements = dataTransformLogic?.transforms.flatMap((transform) => transform.queryStatement?.value ?? []);
  return (
    sqlText(sqlTokens(viewProperties?.viewLogic ?? chartQuery?.rawQuery ?? statements?.join("\n;\n") ?? "")) || null
  );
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
  return {
    urn,
    state: isLive(entity) ? "live" : entity === undefined ? "deleted" : "soft-deleted",
    deprecated: aspects.deprecation?.deprecated === true,
    columns: columnsOf(aspects),
    key: sorted(features?.mlPrimaryKeys ?? keyPaths.map(columnName)),
    terms: sorted(aspects.glossaryTerms?.terms.map((term) => term.urn)),
    definition: squeeze(aspects.glossaryTermInfo?.definition ?? "") || null,
    sql: sqlOf(aspects),
    inputs: inputsOf(aspects),
    outputs: outputsOf(aspects),
    siblings: sorted(aspects.siblings?.siblings),
    fields: sorted(aspects.inputFields?.fields.map((field) => field.schemaFieldUrn)),
    derivations: sorted(derivations).map((derivation) => JSON.parse(derivation)),
    trimmings: trimmingsOf(aspects),
  };
}
