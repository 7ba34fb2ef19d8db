import type { SqlDialect } from "../sql/query.ts";

/** By dbt adapter or DataHub platform. A warehouse that the parser lacks is read as the one that it most resembles. */
const DIALECTS = new Map<string, SqlDialect>([
  ["snowflake", "snowflake"],
  ["duckdb", "duckdb"],
  ["sqlite", "sqlite"],
  ...["postgres", "redshift", "trino", "presto", "athena"].map((name) => [name, "postgres"] as const),
  ...["mysql", "mariadb"].map((name) => [name, "mysql"] as const),
  ...["bigquery", "databricks", "spark", "hive"].map((name) => [name, "bigquery"] as const),
]);

export function dialectOf(platform: string): SqlDialect | undefined {
  return DIALECTS.get(platform.toLowerCase());
}
