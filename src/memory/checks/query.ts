import { uniq } from "es-toolkit";
import { InputError } from "../../base/errors.ts";
import { datasetsNamed, entityOf, nameOf } from "../../datahub/urn.ts";
import { lineageOf } from "../../sql/lineage.ts";
import { withOutputNames } from "../../sql/output-names.ts";
import { loadParser, type Parser } from "../../sql/parse.ts";
import { clipName, isRefusal, type Query, type SqlDialect } from "../../sql/query.ts";
import { bind } from "../../sql/rewrite.ts";
import { refusalToRun } from "../../sql/safety.ts";
import { withStrictNames } from "../../sql/strict-names.ts";
import { tablesOf } from "../../sql/tables.ts";
import type { Warehouse, Warehouses } from "../../warehouse/warehouses.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import type { CheckInput } from "./api.ts";
import { ANSWER } from "./comparison.ts";
import type { Check } from "./model.ts";

// Decides whether a check's SQL may run, and where.

/** A query that is safe to run. */
export interface CompiledCheck {
  /** The query without comments or line breaks. */
  sql: string;
  tables: string[];
  /** The text to run, given the name that the warehouse has for each table. */
  bound(pathOf: (urn: string) => string[]): string;
}

/** A clause that says why a check cannot run. */
interface Obstacle {
  why: string;
}

const NAMES_LISTED = 5;

const listed = (urns: string[]): string =>
  urns.slice(0, NAMES_LISTED).map(nameOf).join(", ") + (urns.length > NAMES_LISTED ? " and others" : "");

export function notAllowed({ settings }: Warehouse): string {
  const name = settings.platform_instance ?? settings.platform;
  return `the ${name} warehouse does not allow checks, because its entry under warehouses lacks allow_checks: true`;
}

function tableObstacle(query: Query, allowed: string[]): Obstacle | undefined {
  const names = tablesOf(query);
  if (names.length === 0) return { why: "it reads no table, so it proves nothing" };
  for (const name of names) {
    const [found, written] = [datasetsNamed(name, allowed), clipName(name.parts.join("."))];
    if (found.length > 1) return { why: `${written} could be any of ${listed(found)}: give its full name` };
    if (found.length === 0)
      return {
        why: `it reads ${written}, and may read only the tables that the memory depends on: ${listed(allowed)}`,
      };
  }
  return undefined;
}

/** Applies the rules for untrusted SQL. `allowed` are the datasets that it may read. */
export function compileCheck(
  parser: Parser,
  text: string,
  dialect: SqlDialect,
  allowed: string[],
): CompiledCheck | Obstacle {
  const query = parser.parse(text, dialect);
  if (isRefusal(query)) return query;
  if (query.statement !== "select") return { why: "it is not a SELECT" };
  const obstacle = refusalToRun(query) ?? tableObstacle(query, allowed);
  if (obstacle) return obstacle;
  const { columns } = lineageOf(query, () => undefined);
  if (columns.length !== 1 || columns[0]?.name === "*")
    return { why: "it must select exactly one value, such as COUNT(*)" };
  const named = withOutputNames(withStrictNames(query), [ANSWER]);
  return {
    sql: parser.generate(query),
    tables: uniq(tablesOf(query).flatMap((name) => datasetsNamed(name, allowed))).sort(),
    bound: (pathOf) =>
      parser.generate(bind(named, { table: (name) => ({ parts: pathOf(datasetsNamed(name, allowed)[0] as string) }) })),
  };
}

/** A check as it is stored, on the one connection that has its tables among the dependencies and their siblings. */
export async function resolveCheck(
  warehouses: Warehouses,
  { sql, expect, tolerance = 0, tolerancePercent = 0 }: CheckInput,
  dependsOn: string[],
  view: CatalogView,
): Promise<Check> {
  const twins = uniq(dependsOn.flatMap((urn) => view.twinsOf(entityOf(urn))));
  const candidates = twins.filter((urn) => view.get(urn)?.state === "live");
  const connections = uniq(candidates.flatMap((urn) => warehouses.connectionOf(urn) ?? []));
  if (connections.length === 0)
    throw new InputError(
      `check: no warehouse connection serves ${listed(twins)}. Depend on the tables that the query reads, or leave the check out`,
    );
  const parser = await loadParser();
  const attempts = connections.map((connection) => {
    const allowed = candidates.filter((urn) => warehouses.connectionOf(urn) === connection);
    return { connection, compiled: compileCheck(parser, sql, connection.kind, allowed) };
  });
  const fitting = attempts.filter(({ compiled }) => "sql" in compiled);
  if (fitting.length > 1)
    throw new InputError("check.sql: its tables are on more than one warehouse connection, so give their full names");
  const { connection, compiled } = (fitting[0] ??
    attempts.find((one) => one.connection.settings.allow_checks) ??
    attempts[0]) as (typeof attempts)[number];
  if (!connection.settings.allow_checks)
    throw new InputError(`check: ${notAllowed(connection)}. Leave the check out, or ask Vigil's operator to add that`);
  if ("why" in compiled) {
    const hint = connections.length > 1 ? ". All of its tables must be on one warehouse connection" : "";
    throw new InputError(`check.sql: ${compiled.why}${hint}`);
  }
  return { sql: compiled.sql, tables: compiled.tables, expect, tolerance, tolerancePercent, failingSince: null };
}
