import { uniq } from "es-toolkit";
import type { SqlDialect } from "./query.ts";

/** Between them these take every kind of quoted name, so they are tried on SQL whose dialect is in doubt. */
const COMMON: SqlDialect[] = ["postgres", "bigquery", "snowflake", "mysql", "sqlite", "duckdb"];
const DIALECTS: SqlDialect[] = [...COMMON, "redshift", "trino", "databricks"];

/** By dbt adapter or DataHub platform. A warehouse that the parser lacks is read as the one that it most resembles. */
const BY_PLATFORM = new Map<string, SqlDialect>([
  ...DIALECTS.map((name) => [name, name] as const),
  ...["presto", "athena"].map((name) => [name, "trino"] as const),
  ...["spark", "hive"].map((name) => [name, "databricks"] as const),
  ["mariadb", "mysql"],
]);

export function dialectOf(platform: string): SqlDialect | undefined {
  return BY_PLATFORM.get(platform.toLowerCase());
}

/** The dialects in which to try a platform's SQL, best first. */
export function dialectsFor(platform = ""): SqlDialect[] {
  const nearest = dialectOf(platform);
  return nearest === platform && COMMON.includes(nearest)
    ? [nearest]
    : uniq([...(nearest ? [nearest] : []), ...COMMON]);
}
