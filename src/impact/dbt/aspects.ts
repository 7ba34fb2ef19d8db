import { digest } from "../../base/digest.ts";
import type { Aspects, SchemaField } from "../../datahub/aspects.ts";
import { type ColumnEdge, columnEdgesOf } from "../../datahub/lineage.ts";
import { columnUrn, plainPath } from "../../datahub/urn.ts";
import type { Overlay } from "../overlay.ts";
import type { ColumnChanges, Derivation } from "./columns.ts";
import { lineageUrnOf, type Placed } from "./placement.ts";

// The aspects that DataHub's dbt connector, and after it the warehouse's, would write for a node.

const twinsOf = ({ urn, tables }: Placed): string[] => [urn, ...tables];
const nameOf = ({ fieldPath }: SchemaField): string => plainPath(fieldPath).toLowerCase();

/** A new node's entities, which the edits below then fill. */
export function create(overlay: Overlay, { urn, tables }: Placed): void {
  for (const twin of [urn, ...tables]) {
    overlay.edit(twin, "status", () => ({ removed: false }));
    overlay.edit(twin, "schemaMetadata", () => ({ fields: [] }));
    if (tables.length > 0)
      overlay.edit(twin, "siblings", () => ({ siblings: twin === urn ? tables : [urn], primary: twin === urn }));
  }
}

/** A node's tests for uniqueness, which can show that a new join to it does not fan out. */
export function addUniqueTests(overlay: Overlay, { node, urn }: Placed): void {
  for (const columns of node.unique) {
    const test =
      columns.length === 1
        ? {
            fields: columns.map((name) => columnUrn(urn, name)),
            aggregation: "UNIQUE_PROPOTION",
            operator: "EQUAL_TO",
            parameters: { value: { value: "1.0", type: "NUMBER" } },
          }
        : { nativeParameters: { combination_of_columns: JSON.stringify(columns) } };
    const info = { type: "CUSTOM", customAssertion: { type: "dbt", entity: urn, ...test } };
    overlay.editAny(`urn:li:assertion:${digest([urn, columns])}`, "assertionInfo", () => info);
  }
}

export function editSql(overlay: Overlay, { urn, node }: Placed, sql: string): void {
  overlay.edit(urn, "viewProperties", (view) => ({
    ...view,
    viewLogic: node.template ?? "",
    // A connector that is set to leave compiled SQL out will do so again.
    ...((!view || view.formattedViewLogic !== undefined) && { formattedViewLogic: sql }),
  }));
}

/** Only a build can give a new column its type, so it has none. */
export function editColumns(overlay: Overlay, placed: Placed, { dropped, added }: ColumnChanges): void {
  if (dropped.length + added.length === 0) return;
  const stays = (path: string): boolean => !dropped.some((name) => `${path}.`.startsWith(`${name}.`));
  const type = { type: { "com.linkedin.schema.NullType": {} } };
  for (const urn of twinsOf(placed)) {
    overlay.edit(urn, "schemaMetadata", (schema) => {
      if (!schema) return undefined;
      const fields = added.map((fieldPath): SchemaField => ({ fieldPath, nativeDataType: "", type }));
      return { ...schema, fields: [...schema.fields.filter((field) => stays(nameOf(field))), ...fields] };
    });
  }
}

/** Where a column has a comment in the warehouse and another description in dbt, the connector joins the two. */
const JOINED = /^(\w+ comment: (.*)\n\ndbt model description: )(.*)$/s;

function described(stored: string | undefined, description: string): string | undefined {
  const [, lead, comment] = JOINED.exec(stored ?? "") ?? [];
  // With no description in dbt, what DataHub has may be the warehouse's comment.
  if (description === "") return comment ?? stored;
  return lead && comment !== description ? lead + description : description;
}

export function editDescriptions(overlay: Overlay, { node, urn, entity }: Placed): void {
  // The connector infers an ephemeral model's columns from its SQL, and leaves them undescribed.
  if (node.ephemeral) return;
  const descriptions = new Map(node.descriptions.map(([name, text]) => [name.toLowerCase(), text]));
  const next = (field: SchemaField): string | undefined => {
    const description = descriptions.get(nameOf(field));
    return description === undefined ? field.description : described(field.description, description);
  };
  if (!entity?.aspects.schemaMetadata?.fields.some((field) => next(field) !== field.description)) return;
  overlay.edit(
    urn,
    "schemaMetadata",
    (schema) => schema && { ...schema, fields: schema.fields.map((field) => ({ ...field, description: next(field) })) },
  );
}

/** `isLost` says whether an upstream that DataHub has is one that the node no longer reads. */
export function editLineage(
  overlay: Overlay,
  placed: Placed,
  inputs: Placed[],
  { dropped, lost, gained }: ColumnChanges,
  isLost: (upstream: string) => boolean,
): void {
  const isEdge = ({ from, to }: ColumnEdge, { column, input, inputColumn }: Derivation): boolean =>
    to.path.toLowerCase() === column && from.path.toLowerCase() === inputColumn && twinsOf(input).includes(from.entity);
  const remains = (edge: ColumnEdge): boolean =>
    !dropped.includes(edge.to.path.toLowerCase()) &&
    !isLost(edge.from.entity) &&
    !lost.some((one) => isEdge(edge, one));
  const edited = (lineage: Aspects["upstreamLineage"], more: ColumnEdge[]): Aspects["upstreamLineage"] => ({
    upstreams: lineage.upstreams.filter(({ dataset }) => !isLost(dataset)),
    fineGrainedLineages: [...columnEdgesOf({ upstreamLineage: lineage }).filter(remains), ...more].map(
      ({ from, to }) => ({
        upstreams: [columnUrn(from.entity, from.path)],
        downstreams: [columnUrn(to.entity, to.path)],
      }),
    ),
  });

  overlay.edit(placed.urn, "upstreamLineage", (lineage = { upstreams: [] }) => {
    const declared = (input: Placed): string | undefined =>
      lineage.upstreams.find(({ dataset }) => twinsOf(input).includes(dataset))?.dataset;
    const hasColumnLineage = placed.isNew || (lineage.fineGrainedLineages ?? []).length > 0;
    const more = (hasColumnLineage ? gained : []).map(({ column, input, inputColumn }) => ({
      from: { entity: declared(input) ?? lineageUrnOf(input), path: inputColumn },
      to: { entity: placed.urn, path: column },
    }));
    const next = edited(lineage, more);
    const added = inputs.filter((input) => !declared(input)).map((input) => ({ dataset: lineageUrnOf(input) }));
    return { ...next, upstreams: [...next.upstreams, ...added] };
  });
  // A warehouse's own connector gives a view lineage too.
  for (const table of placed.tables)
    overlay.edit(table, "upstreamLineage", (lineage) => lineage && edited(lineage, []));
}
