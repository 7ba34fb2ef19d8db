import Database from "libsql/promise";
import type { Columns } from "./catalog.ts";

/** A warehouse that a story can load. The stories' SQL runs on SQLite and on Postgres. */
export interface Warehouse {
  /** Its entry in Vigil's `warehouses` setting. */
  settings: { platform: string; url: string };
  /** What DataHub's names for its tables start with. */
  namespace: string;
  /** Runs statements in one transaction. */
  run(statements: string[]): Promise<void>;
  rows(query: string): Promise<unknown[][]>;
  close(): Promise<void>;
}

export function createTable(name: string, columns: Columns): string {
  return `CREATE TABLE ${name} (${Object.entries(columns).map((column) => column.join(" "))})`;
}

export async function openSqlite(file: string): Promise<Warehouse> {
  const database = new Database(file, { timeout: 10_000 });
  // So that a load and a probe do not wait for each other.
  await database.exec("PRAGMA journal_mode = WAL");
  return {
    settings: { platform: "sqlite", url: `sqlite://${file}` },
    namespace: "taxi.main",
    run: (statements) => database.exec(["BEGIN", ...statements, "COMMIT"].join(";\n")),
    rows: async (query) => (await database.prepare(query)).raw(true).all(),
    close: async () => database.close(),
  };
}
