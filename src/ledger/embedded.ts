import { EventEmitter } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { PGlite } from "@electric-sql/pglite";
import { Mutex } from "async-mutex";
import type { PgPool, PgPoolClient, PgQueryResult } from "bullmq";
import { tryLock } from "fs-native-extensions";
import { InputError } from "../base/errors.ts";

/** PGlite has no autovacuum, so it is run by hand after this many statements. */
const STATEMENTS_PER_VACUUM = 5000;

/** `pg` sends JSON parameters as the text that it is given and returns 64-bit integers as text. PGlite must match. */
const AS_PG_DOES = { parsers: { 20: String }, serializers: { 114: String, 3802: String } };

/** A `pg` pool over PGlite's single session. A client holds the session from BEGIN to COMMIT or ROLLBACK. */
function poolOver(db: PGlite, onEnd: () => void): PgPool {
  const session = new Mutex();
  const clients = new Set<EventEmitter>();
  let statements = 0;
  db.onNotification((channel, payload) => {
    for (const client of clients) client.emit("notification", { channel, payload });
  });

  const run = async <Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> => {
    statements++;
    const result = values?.length
      ? await db.query(text, [...values], AS_PG_DOES)
      : (await db.exec(text, AS_PG_DOES)).at(-1);
    return { rows: (result?.rows ?? []) as Row[], rowCount: result?.rowCount };
  };

  const take = async (): Promise<() => void> => {
    const release = await session.acquire();
    // PGlite answers without ever yielding, so a busy ledger would otherwise starve sockets and timers.
    await setImmediate();
    if (statements > STATEMENTS_PER_VACUUM && !db.closed) {
      statements = 0;
      await db.exec("vacuum (analyze)").catch(() => {});
    }
    return release;
  };

  const query = async <Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> => {
    const release = await take();
    return run<Row>(text, values).finally(release);
  };

  const connect = async (): Promise<PgPoolClient> => {
    let endTransaction: (() => void) | undefined;
    const client = Object.assign(new EventEmitter(), {
      async query<Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> {
        if (text === "BEGIN") endTransaction = await take();
        if (!endTransaction) return query(text, values);
        return run<Row>(text, values).finally(() => {
          if (text !== "COMMIT" && text !== "ROLLBACK") return;
          endTransaction?.();
          endTransaction = undefined;
        });
      },
      release: (): void => void clients.delete(client),
    });
    clients.add(client);
    return client;
  };

  const end = (): Promise<void> => session.runExclusive(() => db.close()).finally(onEnd);
  return Object.assign(new EventEmitter().setMaxListeners(0), { query, connect, end });
}

export async function openEmbedded(dataDir: string | undefined): Promise<PgPool> {
  if (dataDir === undefined) return poolOver(await PGlite.create(), () => {});
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  // The operating system holds this lock, so it ends with the process however that dies.
  const lock = openSync(join(dataDir, "lock"), "a");
  if (!tryLock(lock)) {
    closeSync(lock);
    throw new InputError(`another Vigil is using ${dataDir}: stop it, or set another data_dir`);
  }
  const [folder, unfinished] = [join(dataDir, "ledger"), join(dataDir, "ledger.unfinished")];
  if (existsSync(unfinished)) rmSync(folder, { recursive: true, force: true });
  if (!existsSync(folder)) writeFileSync(unfinished, "");
  const db = await PGlite.create(folder);
  rmSync(unfinished, { force: true });
  return poolOver(db, () => closeSync(lock));
}
