import { memoize } from "es-toolkit";
import { clip } from "../../base/text.ts";
import type { Entity } from "../../datahub/aspects.ts";
import { outputsOf } from "../../datahub/lineage.ts";
import { datasetsNamed } from "../../datahub/urn.ts";
import { fingerprintOf } from "../../sql/equivalence.ts";
import { type ColumnRef, lineageOf, type QueryLineage } from "../../sql/lineage.ts";
import { isRefusal, loadParser, type Parser } from "../../sql/parse.ts";
import type { Query, SqlDialect, TableRef } from "../../sql/query.ts";
import { datesOf, fullRefreshOf } from "../../sql/rewrite.ts";
import { refusalToRun } from "../../sql/safety.ts";
import { tablesOf } from "../../sql/tables.ts";
import { filtersByDate } from "../../sql/templates.ts";
import { timeSourceOf } from "../../sql/time-source.ts";
import { queriesOf, type SqlSource, type SqlText, sqlSourcesOf, sqlTextOf } from "./sql-sources.ts";
import { schemaOf, type Table } from "./tables.ts";
import type { Hop, WalkSources } from "./upstream.ts";

/** One version of a table's SQL, as the query that would build all of the table. */
export interface CompiledSql extends SqlText {
  query: Query;
  /** Its tables are the inputs' URNs. */
  lineage: QueryLineage;
  /** The inputs that it reads. */
  inputs: string[];
  /** Date literals that a run may have compiled in, the latest first. */
  dates: string[];
  readsClock: boolean;
  /** Why it must not be run. Its lineage still holds. */
  refusal: string | undefined;
  fingerprint(ignoredDates: string[]): string;
  /** The input's column that one of its times is taken from, if its recent rows need only that input's recent rows. */
  timeSourceOf(column: string): ColumnRef | undefined;
}

/** SQL that cannot be used. `why` is a clause that gives the reason. */
export interface Unusable {
  why: string;
}

export interface TableSql {
  source: SqlSource;
  /** The current version as the catalog holds it, and compiled. */
  version: SqlText;
  current: CompiledSql | Unusable;
  /** Compiles another version of it. */
  compile(version: SqlText): CompiledSql | Unusable;
  /** The input that a name in the SQL stands for. */
  inputOf(name: TableRef): string | undefined;
}

function tableSqlOf(
  table: Table,
  source: SqlSource,
  parser: Parser,
  { kind: dialect, foreignSql }: { kind: SqlDialect; foreignSql?: string },
  columnsOf: (urn: string) => string[],
): Omit<TableSql, "version" | "current"> {
  const inputOf = (name: TableRef): string | undefined => {
    const [only, other] = datasetsNamed(name, table.inputs);
    return other === undefined ? only : undefined;
  };
  const isSelf = (name: TableRef): boolean => !inputOf(name) && datasetsNamed(name, [table.urn]).length > 0;
  const resolve = (name: TableRef): { id: string; columns: string[] } | undefined => {
    const id = inputOf(name);
    return id === undefined ? undefined : { id, columns: columnsOf(id) };
  };

  const compile = ({ text, authored }: SqlText): CompiledSql | Unusable => {
    const parsed = parser.parse(text, dialect);
    if (isRefusal(parsed)) return parsed;
    // A date that people wrote is part of the logic. One that a template or a scheduler put in may be the run's own.
    const isWritten = (date: string): boolean => source.aspect === "viewProperties" && authored.includes(date);
    const datesIn = (query: Query): string[] =>
      datesOf(query)
        .dates.filter((date) => !isWritten(date))
        .sort()
        .reverse();
    const query = fullRefreshOf(parsed, { isSelf, dropsDates: filtersByDate(authored) ? datesIn(parsed) : undefined });
    if (isRefusal(query)) return query;
    const names = tablesOf(query);
    const unlisted = names.find((name) => !inputOf(name));
    if (unlisted)
      return {
        why: `it reads ${clip(unlisted.parts.join("."), 100, "")}, which lineage does not give as one of the table's inputs`,
      };
    return {
      text,
      authored,
      query,
      lineage: lineageOf(query, resolve),
      inputs: [...new Set(names.flatMap((name) => inputOf(name) ?? []))].sort(),
      dates: datesIn(query),
      readsClock: datesOf(query).readsClock,
      refusal: foreignSql ?? refusalToRun(query)?.why,
      fingerprint: (ignoresDates) => fingerprintOf(query, resolve, { ignoresDates }),
      timeSourceOf: memoize((column: string) => timeSourceOf(query, resolve, column)),
    };
  };
  return { source, compile, inputOf };
}

/** Adds to each table the SQL that builds it. The parser is loaded only if there is any. */
export async function withSql(
  tables: Table[],
  hops: Map<string, Hop>,
  walked: Map<string, Entity>,
  { datahub, warehouses }: Pick<WalkSources, "datahub" | "warehouses">,
): Promise<Table[]> {
  const derived = tables.filter(({ urn, inputs }) => inputs.length > 0 && warehouses.serves(urn));
  const sourcesOf = (urn: string, entities: Map<string, Entity>): SqlSource[] =>
    sqlSourcesOf(urn, hops.get(urn)?.upstreams ?? [], entities);
  const withoutDefinition = derived.filter(({ urn }) => sourcesOf(urn, walked)[0]?.aspect !== "viewProperties");
  const queries = await datahub.read(
    withoutDefinition.flatMap(({ urn }) => queriesOf(walked.get(urn))),
    ["queryProperties"],
  );
  const entities = new Map([...walked, ...queries]);
  const sources = new Map(derived.map(({ urn }) => [urn, sourcesOf(urn, entities)]));
  if ([...sources.values()].every((some) => some.length === 0)) return tables;

  const parser = await loadParser();
  const columnsOf = (urn: string): string[] => {
    const schemas = [urn, ...(entities.get(urn)?.aspects.siblings?.siblings ?? [])].map(
      (one) => schemaOf(entities.get(one)).columns,
    );
    return (schemas.find((columns) => columns.length > 0) ?? []).map(({ name }) => name);
  };
  return tables.map((table) => {
    const connection = warehouses.connectionOf(table.urn);
    if (!connection) return table;
    const candidates = (sources.get(table.urn) ?? []).flatMap((source) => {
      const version = sqlTextOf(source, entities.get(source.urn)) as SqlText;
      const parsed = source.aspect === "viewProperties" ? undefined : parser.parse(version.text, connection.kind);
      const { target = null, statement = "select" } = parsed && !isRefusal(parsed) ? parsed : {};
      const writesOthers = target
        ? datasetsNamed(target, [table.urn]).length === 0
        : outputsOf(entities.get(source.urn)?.aspects ?? {}).length > 1;
      return writesOthers
        ? []
        : [
            {
              version,
              source: statement === "insert" ? { ...source, materialization: "incremental" as const } : source,
            },
          ];
    });
    const [first, second] = candidates;
    if (!first) return table;
    const sql = tableSqlOf(table, first.source, parser, connection, columnsOf);
    return {
      ...table,
      sql: {
        ...sql,
        version: first.version,
        current: second ? { why: "several statements write the table" } : sql.compile(first.version),
      },
    };
  });
}
