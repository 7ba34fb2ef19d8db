import { rmSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { sumBy } from "es-toolkit";
import pg from "pg";
import { startPostgres } from "../../test/support/services/postgres.ts";
import { scratchFolder } from "../../test/support/vigil.ts";

export interface Database {
  url: string;
  /** What precedes a table's name in its URN. */
  prefix: string;
  /** Runs a query, and gives the rows that its scans of tables went through, by the engine's own count. */
  rowsRead(sql: string): Promise<number>;
  remove(): Promise<void>;
}

/** The query that fills each table. Their time columns are `ordered_at` and `order_date`. */
type Tables = Record<"orders" | "daily", string>;

async function duckdb(tables: Tables): Promise<Database> {
  const file = join(scratchFolder(), "shop.duckdb");
  const run = async (sql: string): Promise<unknown[][]> => {
    const instance = await DuckDBInstance.create(file);
    const connection = await instance.connect();
    const rows = (await connection.runAndReadAll(sql)).getRowsJS();
    connection.closeSync();
    instance.closeSync();
    return rows;
  };
  for (const [name, sql] of Object.entries(tables)) await run(`CREATE TABLE ${name} AS ${sql}`);
  // Its count of rows scanned is the table's size, whatever it skips. So this counts the rows that each scan passes on.
  const scanned = (node): number =>
    (node.operator_type === "TABLE_SCAN" ? node.operator_cardinality : 0) + sumBy(node.children, scanned);
  return {
    url: `duckdb://${file}`,
    prefix: "shop.main",
    rowsRead: async (sql) => scanned(JSON.parse((await run(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`))[0][1] as string)),
    remove: async () => rmSync(file),
  };
}

async function postgres(tables: Tables): Promise<Database> {
  const server = await startPostgres();
  const pool = new pg.Pool({ connectionString: server.url });
  for (const [name, sql] of Object.entries(tables)) await pool.query(`CREATE UNLOGGED TABLE ${name} AS ${sql}`);
  await pool.query("CREATE INDEX ON orders (ordered_at); CREATE INDEX ON daily (order_date)");
  await pool.query("VACUUM ANALYZE");
  const scanned = (node): number =>
    (node["Relation Name"] ? (node["Actual Rows"] + (node["Rows Removed by Filter"] ?? 0)) * node["Actual Loops"] : 0) +
    sumBy(node.Plans ?? [], scanned);
  return {
    url: server.url,
    prefix: "postgres.public",
    rowsRead: async (sql) =>
      scanned((await pool.query(`EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ${sql}`)).rows[0]["QUERY PLAN"][0].Plan),
    remove: () => pool.end().then(server.stop),
  };
}

export const DATABASES = { duckdb, postgres };
