import { uniq } from "es-toolkit";
import type { SqlDialect } from "./query.ts";

const DIALECTS: SqlDialect[] = ["postgres", "bigquery", "snowflake", "mysql", "sqlite", "duckdb"];

/** By dbt adapter or DataHub platform. A warehouse that the parser lacks is read as the one that it most resembles. */
const BY_PLATFORM = new Map<string, SqlDialect>([
  ...DIALECTS.map((name) => [name, name] as const),
  ...["redshift", "trino", "presto", "athena"].map((name) => [name, "postgres"] as const),
  ...["databricks", "spark", "hive"].map((name) => [name, "bigquery"] as const),
  ["mariadb", "mysql"],
]);

export function dialectOf(platform: string): SqlDialect | undefined {
  return BY_PLATFORM.get(platform.toLowerCase());
}

/** The dialects in which to try a platform's SQL, best first. Between them they take every kind of quoted name. */
export function dialectsFor(platform = ""): SqlDialect[] {
  const nearest = dialectOf(platform);
  return nearest === platform ? [nearest] : uniq([...(nearest ? [nearest] : []), ...DIALECTS]);
}
