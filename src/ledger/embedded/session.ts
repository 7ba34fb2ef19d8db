import { setImmediate } from "node:timers/promises";
import type { PgQueryResult } from "bullmq";
import { Mutex, once } from "es-toolkit";
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/log.ts";
import { type LedgerPool, type OpenTransaction, poolOver, type SharedSessions } from "../pool.ts";
import { DamageError, Database, StoppedError } from "./database.ts";
import { LedgerFolder } from "./folder.ts";

/** PGlite has no background processes, so vacuums and checkpoints are run from here, between statements. */
const STATEMENTS_PER_VACUUM = 5000;
const LOG_BYTES_PER_CHECKPOINT = 32 * 2 ** 20;
const MEASURE_LOG_EVERY_MS = 1000;
const LOG_POSITION = "select (pg_current_wal_insert_lsn() - '0/0')::float8 as bytes";

const REOPEN_EVERY_MS = 3000;

/** PGlite's single session. If Postgres stops, statements fail until it can be started again from its files. */
class EmbeddedSession implements SharedSessions {
  readonly #lock = new Mutex();
  readonly #folder: LedgerFolder | undefined;
  readonly #log: Logger | undefined;
  #database: Database | undefined;
  #statements = 0;
  #measuredAt = Number.NEGATIVE_INFINITY;
  #checkpointAt = 0;
  #reopenAt = 0;
  #onDamage = (): void => {};
  readonly damaged = new Promise<void>((resolve) => {
    this.#onDamage = resolve;
  });
  fault: string | null = null;

  constructor(database: Database, folder: LedgerFolder | undefined, log: Logger | undefined) {
    this.#database = database;
    this.#folder = folder;
    this.#log = log;
  }

  #markStopped(err: unknown): void {
    this.#database = undefined;
    if (err instanceof DamageError) {
      this.fault = `the embedded ledger is damaged: ${err.message}`;
      this.#reopenAt = Number.POSITIVE_INFINITY;
      this.#onDamage();
      this.#folder?.setAside(err, this.#log);
      return;
    }
    if (!this.fault) this.#log?.error({ err }, "the embedded ledger has stopped, and will start again when it can");
    this.fault = `the embedded ledger has stopped: ${messageOf(err)}`;
    this.#reopenAt = performance.now() + REOPEN_EVERY_MS;
  }

  /** `flush` says whether the commit waits for the disk. It is given only for the first statement of a transaction. */
  async #run<Row>(text: string, values?: readonly unknown[], flush?: boolean): Promise<PgQueryResult<Row>> {
    const database = this.#database;
    if (!database) throw new Error(this.fault ?? "it is closed");
    this.#statements++;
    try {
      if (flush !== undefined) await database.flushCommits(flush);
      return await database.query<Row>(text, values);
    } catch (error) {
      if (!(error instanceof StoppedError || error instanceof DamageError)) throw error;
      if (this.#database) this.#markStopped(error);
      throw new Error(this.fault ?? error.message);
    }
  }

  async #reopen(folder: LedgerFolder): Promise<void> {
    try {
      this.#database = await folder.reopen();
      this.fault = null;
      this.#log?.info("the embedded ledger is running again");
    } catch (error) {
      this.#markStopped(error);
    }
  }

  async #maintain(): Promise<void> {
    if (this.#statements > STATEMENTS_PER_VACUUM) {
      this.#statements = 0;
      await this.#run("vacuum (analyze)");
    }
    if (performance.now() - this.#measuredAt < MEASURE_LOG_EVERY_MS) return;
    this.#measuredAt = performance.now();
    const bytes = (await this.#run<{ bytes: number }>(LOG_POSITION)).rows[0]?.bytes ?? 0;
    if (bytes < this.#checkpointAt) return;
    await this.#run("checkpoint");
    this.#checkpointAt = bytes + LOG_BYTES_PER_CHECKPOINT;
  }

  /** Waits for the session to be free. The function that it returns frees it again, and may safely be called twice. */
  async #acquire(): Promise<() => void> {
    await this.#lock.acquire();
    // PGlite answers without ever yielding, so a busy ledger would otherwise starve sockets and timers.
    await setImmediate();
    try {
      if (this.#database) await this.#maintain();
      else if (this.#folder && performance.now() >= this.#reopenAt) await this.#reopen(this.#folder);
    } catch (err) {
      if (!this.fault) this.#log?.warn({ err }, "could not maintain the embedded ledger");
    }
    return once(() => this.#lock.release());
  }

  async query<Row>(text: string, values?: readonly unknown[], flush = true): Promise<PgQueryResult<Row>> {
    const release = await this.#acquire();
    return this.#run<Row>(text, values, flush).finally(release);
  }

  async begin(): Promise<OpenTransaction> {
    const release = await this.#acquire();
    await this.#run("BEGIN", [], true).catch((error: unknown) => {
      release();
      throw error;
    });
    return {
      query: (text, values) => this.#run(text, values),
      release: (ended) => (ended ? release() : void this.#run("ROLLBACK").then(release, release)),
    };
  }

  async end(): Promise<void> {
    await this.#lock.acquire();
    const database = this.#database;
    [this.#database, this.#reopenAt] = [undefined, Number.POSITIVE_INFINITY];
    try {
      await database?.close();
    } finally {
      this.#lock.release();
      this.#folder?.unlock();
    }
  }
}

/** With no folder, the ledger lives in memory. */
export async function openEmbedded(dataDir: string | undefined, log?: Logger): Promise<LedgerPool> {
  const folder = dataDir === undefined ? undefined : new LedgerFolder(dataDir);
  folder?.lock();
  const database = await (folder ? folder.open(log) : Database.open(undefined)).catch((error: unknown) => {
    folder?.unlock();
    throw error;
  });
  const session = new EmbeddedSession(database, folder, log);
  return Object.assign(poolOver("embedded", session), {
    queryUnflushed: <Row>(text: string, values?: readonly unknown[]) => session.query<Row>(text, values, false),
    fault: () => session.fault,
    damaged: session.damaged,
  });
}
