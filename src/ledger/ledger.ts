import type { PgQueryable } from "bullmq";
import pTimeout from "p-timeout";
import { currentSignal, pauseIfAsked } from "../base/cancellation.ts";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import { migrate } from "./migrate.ts";
import type { LedgerPool } from "./pool.ts";
import { connectPostgres } from "./postgres.ts";

export { postgresPool } from "./postgres.ts";

export interface Sql {
  query<Row = never>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Runs once what was written so far is visible to others: at commit, or at once outside a transaction. */
  afterCommit(action: () => void): void;
}

/** SQLSTATE classes for lost connections, refused logins, deadlocks, full disks and shutdowns. */
const TRANSIENT = /^(08|25|28|3D|40|53|55|57|58)/;
const ROLLBACK_MS = 5000;

/** Turns a lost connection or another transient failure into an `UnavailableError`, so that the work is retried. */
async function classifyOutage<Result>(attempt: Promise<Result>): Promise<Result> {
  try {
    return await attempt;
  } catch (error) {
    const { severity, code = "" } = error as { severity?: string; code?: string };
    throw severity && !TRANSIENT.test(code)
      ? error
      : new UnavailableError(`the ledger is unavailable: ${messageOf(error)}`);
  }
}

async function rowsOf<Row>(client: PgQueryable, text: string, values?: unknown[]): Promise<Row[]> {
  currentSignal.getStore()?.throwIfAborted();
  return (await classifyOutage(client.query<Row>(text, values))).rows;
}

/** Vigil's Postgres database, on a server or embedded. Inside a transaction, query only through the `Sql` passed to it. */
export class Ledger implements Sql {
  readonly pool: LedgerPool;
  /** The open transactions, oldest first. */
  readonly #open = new Set<{ since: number }>();

  constructor(pool: LedgerPool) {
    this.pool = pool;
  }

  query<Row = never>(text: string, values?: unknown[]): Promise<Row[]> {
    return rowsOf<Row>(this.pool, text, values).finally(pauseIfAsked);
  }

  afterCommit(action: () => void): void {
    action();
  }

  /** Runs `body` in a transaction. If the calling handler's run is aborted, it rolls back without waiting for `body`. */
  async transaction<Result>(body: (sql: Sql) => Promise<Result>): Promise<Result> {
    const client = await classifyOutage(this.pool.connect());
    const actions: (() => void)[] = [];
    const entry = { since: performance.now() };
    let [ended, running] = [false, 0];
    const sql: Sql = {
      async query(text, values) {
        // The connection may belong to another transaction by now.
        if (ended) throw new Error("this transaction has ended");
        running++;
        return rowsOf<never>(client, text, values).finally(() => running--);
      },
      afterCommit: (action) => actions.push(action),
    };
    let result: Result;
    let reusable = true;
    this.#open.add(entry);
    try {
      await sql.query("BEGIN");
      const signal = currentSignal.getStore();
      result = await pTimeout(Promise.resolve(body(sql)), { milliseconds: Number.POSITIVE_INFINITY, signal });
      await sql.query("COMMIT");
    } catch (error) {
      ended = true;
      // A ROLLBACK would wait behind a statement that is still running. Closing the connection does not.
      const rollBack = (): Promise<unknown> => pTimeout(client.query("ROLLBACK"), { milliseconds: ROLLBACK_MS });
      reusable = running === 0 && (await rollBack().then(Boolean, () => false));
      throw error;
    } finally {
      ended = true;
      this.#open.delete(entry);
      client.release(!reusable);
    }
    for (const action of actions) action();
    return result;
  }

  /** How long the oldest open transaction has lasted, in milliseconds. */
  longestTransaction(): number {
    const [oldest] = this.#open;
    return oldest ? performance.now() - oldest.since : 0;
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

/** Opens and migrates the ledger. With neither a server nor a folder, it lives in memory. */
export async function openLedger(
  config: Pick<Config, "postgres"> & { data_dir?: string },
  log?: Logger,
): Promise<Ledger> {
  const ledger = new Ledger(
    config.postgres
      ? await classifyOutage(connectPostgres(config.postgres.url))
      : await (await import("./embedded/session.ts")).openEmbedded(config.data_dir, log),
  );
  try {
    await ledger.transaction(migrate);
  } catch (error) {
    await ledger.close();
    throw error;
  }
  return ledger;
}
