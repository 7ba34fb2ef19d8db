import { randomUUID } from "node:crypto";
import pg from "pg";
import type { WarehouseSettings } from "../../config/warehouses.ts";
import { PostgresPool } from "../../database/postgres.ts";
import type { Engine } from "../engine.ts";
import { cancelIfBlocking, type LockWatch } from "./lock-watch.ts";

/** What Postgres has and Redshift lacks. */
interface Extras {
  settings?: string[];
  /** Watches the query that starts with a comment. */
  lockWatchOn?(pool: pg.Pool, comment: string): LockWatch;
}

/** Runs each query in a read-only transaction with a time limit, on a server that speaks Postgres's protocol. */
export function readOnlyPool(
  { url, timeout, concurrency }: WarehouseSettings,
  { settings = [], lockWatchOn }: Extras = {},
): { run: Engine["query"]; close: Engine["close"] } {
  const pool = new PostgresPool(url, {
    max: concurrency,
    application_name: "vigil",
    connectionTimeoutMillis: timeout,
    // The server stops a slow query. This is for a server that has gone silent.
    query_timeout: timeout + 2000,
  });
  const busy = new Set<pg.PoolClient>();
  // A dropped connection fails its query, or is replaced if it was idle.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  return {
    // Settings last for one transaction, because a pooler such as PgBouncer shares sessions and refuses start-up options.
    async run(sql, zone) {
      const client = await pool.connect();
      const local = [
        `statement_timeout = ${Math.ceil(timeout)}`,
        ...settings,
        ...(zone ? [`TimeZone = ${pg.escapeLiteral(zone)}`] : []),
      ];
      const comment = `/* vigil ${randomUUID()} */`;
      const text = `${comment} BEGIN READ ONLY; SET LOCAL ${local.join("; SET LOCAL ")}; ${sql}; ROLLBACK`;
      let failed = true;
      busy.add(client);
      try {
        const query = client.query({ text, rowMode: "array" });
        const results = await (lockWatchOn ? cancelIfBlocking(query, lockWatchOn(pool, comment)) : query);
        failed = false;
        return (results as unknown as pg.QueryArrayResult[]).at(-2)?.rows ?? [];
      } finally {
        busy.delete(client);
        client.release(failed);
      }
    },
    async close() {
      await Promise.all([pool.end(), ...[...busy].map((client) => (client as unknown as pg.Client).end())]);
    },
  };
}
