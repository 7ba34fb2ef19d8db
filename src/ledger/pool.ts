import { EventEmitter } from "node:events";
import type { PgPool, PgPoolClient, PgQueryable, PgQueryResult } from "bullmq";

/** What the ledger and BullMQ send their statements to. */
export interface LedgerPool extends PgPool {
  kind: "embedded" | "direct" | "pooler";
  /** Present where LISTEN does not work. It gives a notification to the listeners in this process. */
  notify?(channel: string, payload: string): void;
  /** Present where a flush blocks this process. It is for writes that can be made again after a crash. */
  queryUnflushed?: PgQueryable["query"];
  /** A fault of a database that runs in this process. */
  fault?(): string | null;
  /** Resolves if the embedded ledger is found to be damaged while it is open. Opening it again starts a new one. */
  damaged?: Promise<void>;
}

export interface OpenTransaction extends PgQueryable {
  /** Gives its session back. One that has neither committed nor rolled back is rolled back. */
  release(ended: boolean): void;
}

/** Database sessions that are lent for one statement or one transaction, and keep no state of the borrower's. */
export interface SharedSessions extends PgQueryable {
  begin(): Promise<OpenTransaction>;
  end(): Promise<void>;
}

/** BullMQ's workers subscribe, and name their connections. Neither may be left on a session that others use. */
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
