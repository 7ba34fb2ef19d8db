import type { Entity } from "../../datahub/aspects.ts";
import { isLinkUrn } from "../../datahub/links.ts";
import { entityTypeOf, nameOf, parseDatasetUrn } from "../../datahub/urn.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import { reach } from "./reach.ts";
import { schemaOf, type Table } from "./tables.ts";
import type { Hop, Lineage } from "./upstream.ts";

/** The columns that a hop names: a feature's own name, or the schema that a training run logged for its data. */
function columnsNamedBy(urn: string, entities: Map<string, Entity>): string[] {
  if (entityTypeOf(urn) === "mlFeature") return [nameOf(urn)];
  return parseDatasetUrn(urn)?.platform === "mlflow" ? schemaOf(entities.get(urn)).columns.map(({ name }) => name) : [];
}

/** The tables that a subject reads without going through another, and the columns that it uses of each. */
export function readsOf(
  subject: string,
  hops: Map<string, Hop>,
  tables: Table[],
  entities: Map<string, Entity>,
): Lineage["reads"] {
  const byUrn = new Map(tables.map((table) => [table.urn, table]));
  const twinOf = (urn: string): string | undefined =>
    entities.get(urn)?.aspects.siblings?.siblings.find((one) => byUrn.has(one));
  const next = (urn: string): string[] =>
    byUrn.has(urn) ? [] : ([twinOf(urn) ?? hops.get(urn)?.upstreams ?? []].flat() as string[]);
  const reads: Lineage["reads"] = new Map(byUrn.has(subject) ? [[subject, null]] : []);
  const replaced = [...hops.values()].flatMap(({ urn, kind }) => (kind === "replaced" ? urn : []));
  for (const reader of reach([subject], next).keys()) {
    // A link stands in for the datasets that it replaces, so their columns are the ones that it reads.
    const names = (isLinkUrn(reader) ? replaced : [reader]).flatMap((urn) => columnsNamedBy(urn, entities));
    for (const table of next(reader).flatMap((urn) => byUrn.get(urn) ?? [])) {
      const known = reads.get(table.urn);
      // A name that is no column was derived from columns that nothing lists.
      const listed = known !== null && names.length > 0 && names.every((name) => columnNamed(table.columns, name));
      reads.set(table.urn, listed ? [...(known ?? []), ...names.map((name) => name.toLowerCase())] : null);
    }
  }
  return reads;
}
