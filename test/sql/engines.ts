import { DuckDBInstance } from "@duckdb/node-api";
import Database from "libsql";
import pg from "pg";
import { startPostgres } from "../support/services/postgres.ts";

export interface Engine {
  /** The rows of one statement. */
  run(sql: string): Promise<Record<string, unknown>[]>;
  close(): Promise<void>;
}

export async function openEngine(dialect: "postgres" | "duckdb" | "sqlite"): Promise<Engine> {
  if (dialect === "sqlite") {
    const database = new Database(":memory:");
    return {
      run: async (sql) => database.prepare(sql).all() as Record<string, unknown>[],
      close: async () => void database.close(),
    };
  }
  if (dialect === "duckdb") {
    const instance = await DuckDBInstance.create(":memory:", { threads: "1", enable_external_access: "false" });
    const connection = await instance.connect();
    return {
      run: async (sql) => (await connection.runAndReadAll(sql)).getRowObjectsJson(),
      close: async () => instance.closeSync(),
    };
  }
  const server = await startPostgres();
  const client = new pg.Client(server.url);
  await client.connect();
  return {
    run: async (sql) => (await client.query(sql)).rows,
    close: async () => {
      await client.end();
      await server.stop();
    },
  };
}

/** Rows in a form that can be compared whatever their order. */
export function sorted(rows: unknown[]): string[] {
  return rows.map((row) => JSON.stringify(row)).sort();
}
