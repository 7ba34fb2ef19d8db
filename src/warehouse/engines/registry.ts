import type { ENGINE_OF_SCHEME } from "../../config/warehouses.ts";
import type { Connect, TableName } from "../engine.ts";

export type EngineName = (typeof ENGINE_OF_SCHEME)[keyof typeof ENGINE_OF_SCHEME];

/** What Vigil must know of an engine before it loads that engine's driver. */
export interface EngineEntry {
  load(): Promise<{ connect: Connect }>;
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

/** A Postgres connection can read only the database in its URL. */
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

const parseSqliteName = (name: string): TableName => ({ table: name.replace(/^(.*?\.)?main\./i, "") });

export const ENGINES: Record<EngineName, EngineEntry> = {
  postgres: { load: () => import("./postgres.ts"), parseName: parsePostgresName },
  mysql: { load: () => import("./mysql.ts"), parseName: parseMysqlName },
  // SQLite answers `SELECT 1` without reading its file.
  sqlite: { load: () => import("./sqlite.ts"), parseName: parseSqliteName, ping: "SELECT COUNT(*) FROM sqlite_master" },
  duckdb: { load: () => import("./duckdb.ts"), parseName: parseQualifiedName },
  snowflake: { load: () => import("./snowflake.ts"), parseName: parseQualifiedName },
  bigquery: { load: () => import("./bigquery.ts"), parseName: parseQualifiedName },
};
