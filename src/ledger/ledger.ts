import type { PgPool, PgQueryable } from "bullmq";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";
import { PostgresPool } from "../database/postgres.ts";
import { migrate } from "./migrate.ts";

export interface Sql {
  query<Row = never>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Runs once what was written so far is visible to others: at commit, or at once outside a transaction. */
  afterCommit(action: () => void): void;
}

const SEARCH_PATH = "set search_path to vigil, bullmq";

/** SQLSTATE classes for lost connections, refused logins, deadlocks, full disks and shutdowns. */
const PASSING = /^(08|25|28|3D|40|53|55|57|58)/;

async function waitable<Result>(attempt: Promise<Result>): Promise<Result> {
  try {
    return await attempt;
  } catch (error) {
    const { severity, code = "" } = error as { severity?: string; code?: string };
    throw severity && !PASSING.test(code)
      ? error
      : new UnavailableError(`the ledger is unavailable: ${messageOf(error)}`);
  }
}

async function rowsOf<Row>(client: PgQueryable, text: string, values?: unknown[]): Promise<Row[]> {
  return (await waitable(client.query<Row>(text, values))).rows;
}

/** Vigil's Postgres database, on a server or embedded. Inside a transaction, use only the `Sql` that it passes. */
export class Ledger implements Sql {
  readonly pool: PgPool;

  constructor(pool: PgPool) {
    this.pool = pool;
  }

  query<Row = never>(text: string, values?: unknown[]): Promise<Row[]> {
    return rowsOf(this.pool, text, values);
  }

  afterCommit(action: () => void): void {
    action();
  }

  async transaction<Result>(body: (sql: Sql) => Promise<Result>): Promise<Result> {
    const client = await waitable(this.pool.connect());
    const actions: (() => void)[] = [];
    const sql: Sql = {
      query: (text, values) => rowsOf(client, text, values),
      afterCommit: (action) => actions.push(action),
    };
    let result: Result;
    try {
      await sql.query("BEGIN");
      result = await body(sql);
      await sql.query("COMMIT");
    } catch (error) {
      await client.query("ROLLBACK").then(
        () => client.release(),
        () => client.release(true),
      );
      throw error;
    }
    client.release();
    for (const action of actions) action();
    return result;
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

export function postgresPool(url: string, max = 10): PgPool {
  const pool = new PostgresPool(url, {
    max,
    keepAlive: true,
    connectionTimeoutMillis: 10_000,
    query_timeout: 120_000,
    // A replica that freezes inside a transaction must not hold its row locks against the others.
    idle_in_transaction_session_timeout: 15_000,
    onConnect: async (client) => {
      // A broken connection also fails its next query, which is where the failure is handled.
      client.on("error", () => {});
      await client.query(`${SEARCH_PATH}; set jit to off`);
    },
  });
  // Every BullMQ queue and worker listens here too.
  pool.setMaxListeners(0).on("error", () => {});
  return pool as unknown as PgPool;
}

/** Opens and migrates the ledger. With neither a server nor a folder, it lives in memory. */
export async function openLedger(config: Pick<Config, "postgres"> & { data_dir?: string }): Promise<Ledger> {
  const embedded = async (): Promise<PgPool> => {
    const pool = await (await import("./embedded.ts")).openEmbedded(config.data_dir);
    await pool.query(SEARCH_PATH);
    return pool;
  };
  const ledger = new Ledger(config.postgres ? postgresPool(config.postgres.url) : await embedded());
  try {
    await ledger.transaction(migrate);
  } catch (error) {
    await ledger.close();
    throw error;
  }
  return ledger;
}
