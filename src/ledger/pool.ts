import { EventEmitter } from "node:events";
import type { PgPool, PgPoolClient, PgQueryable, PgQueryResult } from "bullmq";

/** What the ledger and BullMQ send their statements to. */
export interface LedgerPool extends PgPool {
  kind: "embedded" | "direct" | "pooler";
  /** Delivers a notification to the listeners in this process. Only pools where LISTEN does not work have it. */
  notify?(channel: string, payload: string): void;
  /** Skips the flush to disk, for writes that can be redone after a crash. Only the embedded pool has it. */
  queryUnflushed?: PgQueryable["query"];
  /** Why the embedded database is not running, or null if it is. */
  fault?(): string | null;
  /** Resolves if the embedded ledger is found to be damaged while it is open. Opening it again starts a new one. */
  damaged?: Promise<void>;
}

export interface OpenTransaction extends PgQueryable {
  /** Gives the session back. If the transaction has not `ended` in a commit or a rollback, it is rolled back. */
  release(ended: boolean): void;
}

/** Sessions that callers share, as with PGlite or a pooler. A caller holds one for only a statement or a transaction. */
export interface SharedSessions extends PgQueryable {
  begin(): Promise<OpenTransaction>;
  end(): Promise<void>;
}

/** BullMQ's workers send LISTEN and set a connection name. Both are skipped, because they would stay on a shared session. */
const SESSION_STATE = /^(LISTEN bullmq_|SELECT set_config\('application_name')/m;

/** A `pg` pool whose clients hold a session only from BEGIN to COMMIT or ROLLBACK. */
export function poolOver(kind: LedgerPool["kind"], sessions: SharedSessions): LedgerPool {
  const clients = new Set<EventEmitter>();

  const connect = async (): Promise<PgPoolClient> => {
    let transaction: OpenTransaction | undefined;
    const release = (ended: boolean): void => {
      transaction?.release(ended);
      transaction = undefined;
    };
    const client = Object.assign(new EventEmitter(), {
      async query<Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> {
        if (transaction) {
          const result = await transaction.query<Row>(text, values);
          if (text === "COMMIT" || text === "ROLLBACK") release(true);
          return result;
        }
        if (text === "BEGIN") transaction = await sessions.begin();
        else if (!SESSION_STATE.test(text)) return sessions.query<Row>(text, values);
        return { rows: [] };
      },
      release(): void {
        release(false);
        clients.delete(client);
      },
    });
    clients.add(client);
    return client;
  };

  return Object.assign(new EventEmitter().setMaxListeners(0), {
    kind,
    connect,
    query: <Row>(text: string, values?: readonly unknown[]) => sessions.query<Row>(text, values),
    end: () => sessions.end(),
    notify(channel: string, payload: string): void {
      for (const client of clients) client.emit("notification", { channel, payload });
    },
  });
}
