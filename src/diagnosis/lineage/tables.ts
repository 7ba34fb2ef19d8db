import { uniqBy } from "es-toolkit";
import type { DiagnosisSettings } from "../../config/diagnosis.ts";
import type { Aspects, Entity } from "../../datahub/aspects.ts";
import { type ColumnEdge, columnEdgesOf } from "../../datahub/lineage.ts";
import { plainPath } from "../../datahub/urn.ts";
import type { Column } from "../../warehouse/engine.ts";
import { reach } from "./reach.ts";
import type { TableSql } from "./table-sql.ts";
import type { Hop } from "./upstream.ts";

/** What the catalog says of a table. Plain data. */
export interface Table {
  urn: string;
  /** The tables that it is built from, looking through jobs, runs and dbt twins. */
  inputs: string[];
  /** Streams, files and SaaS sources that land in it. With any, it counts as a root. */
  outside: string[];
  /** Inputs that lineage mentions without leading to a table. */
  gaps: string[];
  /** Top-level columns, in the catalog's order. */
  columns: Column[];
  key: string[];
  /** Column lineage from its inputs, where the catalog has any. */
  sources: { column: string; input: string; inputColumn: string }[];
  /** DataHub has neither a schema nor lineage for it, so nothing shows that it is a root. */
  bare?: boolean;
  /** Lower-cased names of the columns whose labels must not be named. */
  personal?: string[] | "all";
  /** The SQL that builds it, if the catalog holds any. */
  sql?: TableSql;
}

/** A tag or term on a whole table that marks all of it as personal. */
const PERSONAL = /pii|phi\b|personal|sensitive|confidential|restricted|private|gdpr|hipaa/i;

/** Terms often have opaque ids, so a column that has any tag or term at all is taken to be personal. */
function personalColumns({ aspects }: Entity): string[] {
  const marksOf = ({ globalTags, glossaryTerms }: Partial<Pick<Aspects, "globalTags" | "glossaryTerms">>): string[] => [
    ...(globalTags?.tags ?? []).map(({ tag }) => tag),
    ...(glossaryTerms?.terms ?? []).map(({ urn }) => urn),
  ];
  const whole = marksOf(aspects).some((mark) => PERSONAL.test(mark));
  return [...(aspects.schemaMetadata?.fields ?? []), ...(aspects.editableSchemaMetadata?.editableSchemaFieldInfo ?? [])]
    .filter((field) => whole || marksOf(field).length > 0)
    .map(({ fieldPath }) => plainPath(fieldPath).toLowerCase());
}

export function schemaOf(entity: Entity | undefined): Pick<Table, "columns" | "key"> {
  const { fields = [], primaryKeys = [] } = entity?.aspects.schemaMetadata ?? {};
  const paths = new Set(fields.map(({ fieldPath }) => plainPath(fieldPath)));
  const columns = fields
    .map(({ fieldPath, nativeDataType }) => ({ name: plainPath(fieldPath), type: nativeDataType }))
    .filter(({ name }) => name !== "" && !(name.includes(".") && paths.has(name.split(".")[0] ?? "")));
  const marked = fields.filter(({ isPartOfKey }) => isPartOfKey).map(({ fieldPath }) => fieldPath);
  return {
    columns: uniqBy(columns, ({ name }) => name),
    key: [...new Set([...primaryKeys, ...marked].map(plainPath))].sort(),
  };
}

/** The tables among the hops, each with the tables that it really reads. */
export function tablesOf(hops: Hop[], entities: Map<string, Entity>): Table[] {
  const byUrn = new Map(hops.map((hop) => [hop.urn, hop]));
  const kindIs = (kind: Hop["kind"]) => (urn: string) => byUrn.get(urn)?.kind === kind;
  const passes = kindIs("pass-through");
  const tableOfTwin = (urn: string): string | undefined =>
    passes(urn) ? entities.get(urn)?.aspects.siblings?.siblings.filter(kindIs("table")).sort()[0] : undefined;
  // A copy of a personal column is seldom tagged again, so a mark anywhere in the lineage covers every column of that name.
  const personal = [...new Set([...entities.values()].flatMap(personalColumns))].sort();

  return hops
    .filter(({ kind }) => kind === "table")
    .map(({ urn }) => {
      const between = reach([urn], (at) => {
        if (at !== urn && !passes(at)) return [];
        // Another table's twin stands for that table, not for what that table is built from.
        const twinned = tableOfTwin(at);
        return twinned && twinned !== urn ? [twinned] : (byUrn.get(at)?.upstreams ?? []);
      });
      const others = [...between.keys()].filter((one) => one !== urn).sort();
      const inputs = others.filter(kindIs("table"));
      const tableOf = ({ entity }: ColumnEdge["from"]): string => tableOfTwin(entity) ?? entity;
      const sources = [urn, ...others.filter(passes)]
        .flatMap((one) => columnEdgesOf(entities.get(one)?.aspects ?? {}))
        .filter(({ from, to }) => tableOf(to) === urn && inputs.includes(tableOf(from)))
        .map(({ from, to }) => ({
          column: plainPath(to.path),
          input: tableOf(from),
          inputColumn: plainPath(from.path),
        }));
      const keyOf = (source: Table["sources"][number]): string => JSON.stringify(source);
      return {
        urn,
        inputs,
        outside: others.filter(kindIs("boundary")),
        gaps: others.filter(kindIs("gap")),
        ...schemaOf(entities.get(urn)),
        bare: others.length === 0 && !entities.get(urn)?.aspects.schemaMetadata,
        personal,
        sources: uniqBy(sources, keyOf).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)),
      };
    });
}

export function mayName({ personal = [] }: Table, column: string, { name_labels }: DiagnosisSettings): boolean {
  return name_labels && personal !== "all" && !personal.includes(column.toLowerCase());
}
