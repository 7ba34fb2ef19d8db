import type { PgQueryResult } from "bullmq";
import type pg from "pg";
import { PostgresPool } from "../database/postgres.ts";
import { type LedgerPool, type OpenTransaction, poolOver } from "./pool.ts";

export const SEARCH_PATH = "search_path to vigil, bullmq";

const SETTINGS = [
  SEARCH_PATH,
  "jit to off",
  // A scan that is cut short, as recall's are, would otherwise start where the last one ended and give other rows.
  "synchronize_seqscans to off",
  // A replica that freezes inside a transaction must not hold its row locks against the others.
  "idle_in_transaction_session_timeout to '15s'",
];

const POOL_SIZE = 10;

function openPool(url: string, max: number, setUp?: string): pg.Pool {
  const pool = new PostgresPool(url, {
    max,
    keepAlive: true,
    connectionTimeoutMillis: 10_000,
    query_timeout: 120_000,
    onConnect: async (client) => {
      // A broken connection also fails its next query, which is where the failure is handled.
      client.on("error", () => {});
      if (setUp) await client.query(setUp);
    },
  });
  // Every BullMQ queue and worker adds a listener to this pool, so Node's limit of ten is too low.
  return pool.setMaxListeners(0).on("error", () => {});
}

/** Connections straight to Postgres, each of which is given its settings once. */
export function postgresPool(url: string, max = POOL_SIZE): LedgerPool {
  const pool = openPool(url, max, SETTINGS.map((setting) => `set ${setting}`).join("; "));
  return Object.assign(pool, { kind: "direct" }) as unknown as LedgerPool;
}

/** A pooler may run each transaction in another session, so every statement runs in a transaction that sets SETTINGS. */
function throughPooler(pool: pg.Pool): LedgerPool {
  const opening = ["BEGIN", ...SETTINGS.map((setting) => `set local ${setting}`)].join("; ");
  const begin = async (): Promise<OpenTransaction> => {
    const client = await pool.connect();
    const transaction: OpenTransaction = {
      query: (text, values) => client.query(text, values && [...values]) as Promise<PgQueryResult>,
      release: (ended) => client.release(!ended),
    };
    await client.query(opening).catch((error: unknown) => {
      transaction.release(false);
      throw error;
    });
    return transaction;
  };
  const query = async <Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> => {
    const transaction = await begin();
    let ended = false;
    try {
      const result = await transaction.query<Row>(text, values);
      await transaction.query("COMMIT");
      ended = true;
      return result;
    } finally {
      transaction.release(ended);
    }
  };
  return poolOver("pooler", { begin, query, end: () => pool.end() });
}

/** A pooler reports a made-up process id when a client connects, so it differs from the id of the real backend. */
async function isBehindPooler(pool: pg.Pool): Promise<boolean> {
  const client = await pool.connect();
  const { rows } = await client.query("select pg_backend_pid() as pid").finally(() => client.release());
  return rows[0].pid !== (client as unknown as { processID: number }).processID;
}

/** Connects to a Postgres server, directly or through a pooler such as PgBouncer. */
export async function connectPostgres(url: string): Promise<LedgerPool> {
  const plain = openPool(url, POOL_SIZE);
  let pooled = false;
  try {
    pooled = await isBehindPooler(plain);
    return pooled ? throughPooler(plain) : postgresPool(url);
  } finally {
    if (!pooled) await plain.end();
  }
}
