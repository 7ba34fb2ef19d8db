import { once } from "es-toolkit";
import type { AuditStamp } from "../../datahub/aspects.ts";
import { LINEAGE_ASPECTS } from "../../datahub/lineage.ts";
import { entityOf, entityTypeOf } from "../../datahub/urn.ts";
import type { CatalogView } from "./catalog-view.ts";
import { type Difference, differences } from "./differences.ts";
import { driftOf } from "./drift.ts";
import type { Finding } from "./finding.ts";
import { type Informed, withKnownColumns } from "./missing-information.ts";
import { columnEntitiesOf, type Dependency, MAX_HOPS, NO_COLUMN, overlaps, reachOf, termsOn } from "./reach.ts";
import type { Snapshot } from "./snapshot.ts";
import { valuesReaching } from "./sql-reach.ts";
import type { SqlReader } from "./sql-reader.ts";

type Effect = "expires" | "expires while it lasts" | "doubts" | null;
type Relation = Finding["relation"];

const SCHEMA = ["schemaMetadata", "mlFeatureProperties", "mlPrimaryKeyProperties", "mlFeatureTableProperties"];
const LINEAGE = [...Object.values(LINEAGE_ASPECTS).flat(), "inputFields"].filter((name) => name !== "siblings");
export const SQL_ASPECTS = ["viewProperties", "chartQuery", "dataTransformLogic"];

/** What each difference does to a memory, by where it is found, and the aspects that can hold it. */
// biome-ignore format: a table
export const RULES: Record<Difference["kind"], Record<Relation, Effect> & { aspects: string[] }> = {
  "column-dropped":      { self: "expires",                sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  "column-retyped":      { self: "expires",                sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  "key-changed":         { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  deleted:               { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: ["status"] },
  "schema-missing":      { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: [] },
  "type-widened":        { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: SCHEMA },
  "type-changed":        { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: SCHEMA },
  "nullability-changed": { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: SCHEMA },
  "description-changed": { self: "doubts",                 sibling: "doubts", upstream: null,     term: null,     aspects: ["schemaMetadata", "editableSchemaMetadata"] },
  redefined:             { self: "doubts",                 sibling: null,     upstream: null,     term: "doubts", aspects: ["glossaryTermInfo"] },
  deprecated:            { self: "doubts",                 sibling: "doubts", upstream: null,     term: "doubts", aspects: ["deprecation"] },
  "sql-changed":         { self: "doubts",                 sibling: "doubts", upstream: "doubts", term: null,     aspects: SQL_ASPECTS },
  "input-removed":       { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
  "output-removed":      { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
  "derivation-changed":  { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
};

/** A stored version of a dataset's schema that Timeline pointed to. */
export interface PastSchema extends AuditStamp {
  grade: string;
  snapshot: Snapshot;
}

export interface Evidence {
  before: CatalogView;
  now: Informed;
  /** Undefined if no SQL has been edited since the baseline. */
  sql:
    | {
        reader: SqlReader;
        isEdited(holder: string): boolean;
        differenceIn(holder: string, table: string): Difference | undefined;
      }
    | undefined;
  /** Versions of a dataset's schema that have not been judged yet, oldest first. */
  pastOf(dataset: string): PastSchema[];
  noticedAt: number;
}

/** A difference that bears on a dependency. */
interface RelatedDifference {
  difference: Difference;
  relation: Relation;
  past?: PastSchema;
}

function touchesAny({ touches }: Difference, drawn: Iterable<string | null>): boolean {
  const touched = (column: string): boolean =>
    touches?.some((name) => (name === "*" ? column !== NO_COLUMN : overlaps(name, column))) ?? true;
  return [...drawn].some((column) => column === null || touched(column));
}

function changesTo(urn: string, { before, now }: Evidence): Difference[] {
  const [was, is] = [before.get(urn), now.view.get(urn)];
  return was && is && was !== is ? differences(was, is) : [];
}

/** Changes to the dependency's own entity. */
function ownCauses(dependency: Dependency, evidence: Evidence): RelatedDifference[] {
  const { entity, column } = dependency;
  const { before, now } = evidence;
  const is = now.view.get(entity);
  const was = before.get(entity) ?? is;
  if (!was || !is) return [];
  const undone = evidence.pastOf(entity).flatMap((past) =>
    differences(was, withKnownColumns(past.snapshot, was))
      .filter(({ kind }) => RULES[kind].self === "expires")
      .map((difference) => ({ difference, past })),
  );
  const standing = was !== is || is.state !== "live" ? differences(was, is) : [];
  // A table can have two columns whose names differ only in letter case.
  const isNamesake = ({ column: other }: Difference): boolean =>
    other !== column &&
    other?.toLowerCase() === column?.toLowerCase() &&
    [column, other].every((name) => was.columns?.some((listed) => listed.name === name));
  return [...undone, ...standing.map((difference) => ({ difference }))]
    .filter(({ difference }) => touchesAny(difference, [column]) && !isNamesake(difference))
    .map((cause) => ({ ...cause, relation: "self" }));
}

function deprecatedColumns(dependency: Dependency, { before, now }: Evidence): RelatedDifference[] {
  return columnEntitiesOf(dependency, now.view)
    .filter((urn) => now.view.get(urn)?.deprecated && !before.get(urn)?.deprecated)
    .map((urn) => ({
      difference: { kind: "deprecated", urn, column: null, before: null, after: null },
      relation: entityOf(urn) === dependency.entity ? "self" : "sibling",
    }));
}

/** Whether a difference in a table upstream can reach a dependency, as far as the SQL on the way shows. */
type Reaches = (difference: Difference, table: string) => boolean;

/** The connector infers an ephemeral model's schema, and gets it right one ingestion late. Its SQL shows the same change. */
function hasInferredSchema(snapshot: Snapshot | undefined): boolean {
  return Boolean(snapshot?.fromManifest && snapshot.siblings.length === 0 && snapshot.sql?.compiled.length);
}

/** Changes to the metadata of its siblings, and of what it derives from. */
function surroundingCauses(dependency: Dependency, evidence: Evidence, reaches: Reaches): RelatedDifference[] {
  const { view } = evidence.now;
  const twins = view.twinsOf(dependency.entity);
  return [...reachOf(dependency, view, evidence.before)].flatMap(([urn, { hops, columns }]) => {
    // DataHub's clean-up deletes old runs as a matter of course.
    if (urn === dependency.entity || hops > MAX_HOPS || entityTypeOf(urn) === "dataProcessInstance") return [];
    const relation = twins.includes(urn) ? "sibling" : "upstream";
    const isRuledOut = (found: Difference): boolean =>
      relation === "upstream" &&
      found.column !== null &&
      (hasInferredSchema(view.get(urn)) || (dependency.column !== null && !reaches(found, urn)));
    return changesTo(urn, evidence)
      .filter((found) => touchesAny(found, columns) && !isRuledOut(found))
      .map((difference): RelatedDifference => ({ difference, relation }));
  });
}

/** Changed rows are followed by table, and changed values by column. */
function sqlCauses(
  { entity }: Dependency,
  { now: { view }, sql }: Evidence,
  tables: string[],
  reaches: Reaches,
): RelatedDifference[] {
  if (!sql) return [];
  return [...new Set(tables.map((urn) => sql.reader.idOf(urn)))].flatMap((table): RelatedDifference[] => {
    // A view's SQL arrives through two connectors, and one report of a change is enough.
    const difference = view
      .sqlHoldersOf(table)
      .flatMap(({ urn }) => sql.differenceIn(urn, table) ?? [])
      .find((found) => !found.touches || reaches(found, table));
    if (!difference) return [];
    const relation = view.twinsOf(entity).includes(difference.urn) ? "sibling" : "upstream";
    return [{ difference, relation: difference.urn === entity ? "self" : relation }];
  });
}

/** An edit to a table's SQL also changes its lineage, and the comparison of that SQL tells better whether it matters. */
function lineageCauses(
  dependency: Dependency,
  { before, now, sql }: Evidence,
  ofSql: RelatedDifference[],
): RelatedDifference[] {
  const holders = now.view.sqlHoldersOf(dependency.entity).map(({ urn }) => urn);
  if (holders.some((urn) => sql?.isEdited(urn)) && !ofSql.some(({ difference }) => holders.includes(difference.urn)))
    return [];
  return driftOf(dependency, before, now.view)
    .filter((difference) => touchesAny(difference, [dependency.column]))
    .map((difference) => ({ difference, relation: "self" }));
}

/** Everything that speaks against one dependency. The same evidence always gives the same findings. */
export function findingsFor(dependency: Dependency, evidence: Evidence): Finding[] {
  const { before, now, sql } = evidence;
  const tables = sql ? reachOf({ entity: dependency.entity, column: null }, now.view) : new Map<string, never>();
  const drawn = once(() => sql && valuesReaching(dependency, tables, { now: now.view, before, reader: sql.reader }));
  const reaches: Reaches = (found, table) => !sql || touchesAny(found, drawn()?.get(sql.reader.idOf(table)) ?? []);
  const ofSql = sqlCauses(dependency, evidence, [...tables.keys()], reaches);
  const onTerms = termsOn(dependency, evidence.now.view).flatMap((term) => changesTo(term, evidence));
  const causes: RelatedDifference[] = [
    ...ownCauses(dependency, evidence),
    ...deprecatedColumns(dependency, evidence),
    ...onTerms.map((difference): RelatedDifference => ({ difference, relation: "term" })),
    ...lineageCauses(dependency, evidence, ofSql),
    ...surroundingCauses(dependency, evidence, reaches),
    ...ofSql,
  ];
  const defers = evidence.now.deferring.has(dependency.entity);
  return causes.flatMap(({ difference: { touches: _, ...found }, relation, past }): Finding[] => {
    const effect = RULES[found.kind][defers && relation === "sibling" ? "self" : relation];
    // A memory on a whole table is seldom about what one column's description says.
    if (!effect || (found.kind === "description-changed" && dependency.column === null)) return [];
    const status = effect === "doubts" ? "SUSPECT" : "EXPIRED";
    const author = { actor: past?.actor || null, time: past?.time || evidence.noticedAt, grade: past?.grade ?? null };
    return [{ ...found, ...author, status, lasting: effect === "expires", relation, dependency: dependency.urn }];
  });
}
