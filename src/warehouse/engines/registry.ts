import { catalogOf } from "../../config/service-url.ts";
import type { ENGINE_OF_SCHEME } from "../../config/warehouses.ts";
import type { SqlDialect } from "../../sql/query.ts";
import type { Connect, TableName } from "../engine.ts";

export type EngineName = (typeof ENGINE_OF_SCHEME)[keyof typeof ENGINE_OF_SCHEME];

/** What Vigil must know of an engine before it loads that engine's driver. */
export interface EngineEntry {
  load(): Promise<{ connect: Connect }>;
  /** The dialect of the SQL that it runs. */
  dialect: SqlDialect;
  /** The table that a dataset's name stands for. Undefined if the connection at `url` cannot have such a table. */
  parseName(name: string, url: string): TableName | undefined;
  /** The query that tests a connection. Default: `SELECT 1`. */
  ping?: string;
}

function parseQualifiedName(name: string): TableName | undefined {
  const [table = "", schema, database, ...extra] = name.split(".").reverse();
  // Leftover parts are some other instance's name, and a table of the same name here would be the wrong one.
  return extra.length > 0 ? undefined : { database, schema, table };
}

/** A Postgres or Redshift connection can read only the database in its URL. */
function parsePostgresName(name: string, url: string): TableName | undefined {
  const parsed = parseQualifiedName(name);
  const connected = new URL(url).pathname.slice(1).toLowerCase();
  if (!parsed?.database || !connected) return parsed;
  const spellings = [parsed.database, encodeURIComponent(parsed.database)];
  return spellings.some((one) => one.toLowerCase() === connected) ? parsed : undefined;
}

/** MySQL's names have two parts, and its databases take the place of schemas. */
function parseMysqlName(name: string): TableName | undefined {
  const parsed = parseQualifiedName(name);
  return parsed?.database ? undefined : parsed;
}

/**
 * Hive, Glue, Iceberg and Athena name a table by its schema alone, so the URL supplies the catalog. A connection that
 * names a catalog serves no other, since a third part may be some other instance's name.
 */
function parseCatalogName(name: string, url: string): TableName | undefined {
  const parsed = parseQualifiedName(name);
  const catalog = catalogOf(url);
  const database = parsed?.database ?? catalog;
  if (!parsed?.schema || !database) return undefined;
  return !catalog || catalog.toLowerCase() === database.toLowerCase() ? { ...parsed, database } : undefined;
}

const parseSqliteName = (name: string): TableName => ({ table: name.replace(/^(.*?\.)?main\./i, "") });

export const ENGINES: Record<EngineName, EngineEntry> = {
  postgres: { load: () => import("./postgres.ts"), dialect: "postgres", parseName: parsePostgresName },
  mysql: { load: () => import("./mysql.ts"), dialect: "mysql", parseName: parseMysqlName },
  // SQLite answers `SELECT 1` without reading its file.
  sqlite: {
    load: () => import("./sqlite.ts"),
    dialect: "sqlite",
    parseName: parseSqliteName,
    ping: "SELECT COUNT(*) FROM sqlite_master",
  },
  duckdb: { load: () => import("./duckdb.ts"), dialect: "duckdb", parseName: parseQualifiedName },
  snowflake: { load: () => import("./snowflake.ts"), dialect: "snowflake", parseName: parseQualifiedName },
  bigquery: { load: () => import("./bigquery.ts"), dialect: "bigquery", parseName: parseQualifiedName },
  redshift: { load: () => import("./redshift.ts"), dialect: "redshift", parseName: parsePostgresName },
  trino: { load: () => import("./trino.ts"), dialect: "trino", parseName: parseCatalogName },
  athena: { load: () => import("./athena.ts"), dialect: "trino", parseName: parseCatalogName },
  databricks: { load: () => import("./databricks.ts"), dialect: "databricks", parseName: parseCatalogName },
};
