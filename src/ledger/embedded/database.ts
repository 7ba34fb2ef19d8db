import fs from "node:fs";
import { PGlite, type PGliteOptions } from "@electric-sql/pglite";
import { amcheck } from "@electric-sql/pglite/contrib/amcheck";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import type { PgQueryResult } from "bullmq";
import { codeOf, messageOf } from "../../base/errors.ts";
import { SEARCH_PATH } from "../postgres.ts";
import { readEmptyDatabase } from "./empty.ts";

// Everything that depends on how PGlite works inside is in this file.

/** The database's files are damaged, so a retry cannot help. */
export class DamageError extends Error {
  override name = "DamageError";
}

/** Postgres has stopped, as it does when it cannot write. The files may well be sound. */
export class StoppedError extends Error {
  override name = "StoppedError";
}

/** `pg` sends JSON parameters as the text that it is given and returns 64-bit integers as text. PGlite must match. */
const AS_PG_DOES = { parsers: { 20: String }, serializers: { 114: String, 3802: String } };

const SETTINGS = [
  // PGlite's fdatasync does nothing.
  "wal_sync_method=fsync",
  // These limit the log that a checkpoint keeps.
  "min_wal_size=32MB",
  "max_wal_size=64MB",
  // All of it is resident from the start, and the operating system caches the files anyway.
  "shared_buffers=32MB",
];

/** PGlite turns fsync off with -F. */
const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
  ...SETTINGS.flatMap((setting) => ["-c", setting]),
];

const CORRUPT = /^XX00[12]$/;
/** A full disk, or a missing file. The file may not be one of the database's, so the check at the next start decides. */
const DISK_FAULT = /^(53100|58P01)$/;
/** Reasons for failing to start that do not mean that the files are damaged. */
const NOT_DAMAGE = /No space left on device|out of memory|permissions|ownership|initialized by PostgreSQL version/;
/** Errors that are normal when Postgres looks for a file. Any other error from the operating system is a fault of the disk. */
const ORDINARY = /^(ENOENT|EEXIST|ENOTEMPTY|EISDIR|ENOTDIR|EINVAL)$/;

const VERIFY = `begin; create extension amcheck schema pg_catalog;
  do $$ declare relation record; begin
    for relation in select c.oid, relname, amname from pg_class c join pg_am a on a.oid = relam loop
      if relation.amname = 'btree' then perform bt_index_check(relation.oid::regclass);
      elsif relation.amname = 'gin' then perform gin_index_check(relation.oid::regclass);
      elsif relation.amname = 'heap' and exists (select from verify_heapam(relation.oid, on_error_stop => true)) then
        raise data_corrupted using message = format('table %s is corrupt', relation.relname);
      end if;
    end loop;
  end $$; rollback`;

type Emscripten = Parameters<NodeFS["init"]>[1];

interface Stream {
  nfd?: number;
}

/** The parts of Emscripten's file system that its types leave out. */
interface Internals {
  FS: { streams: (Stream | null)[] };
  NODEFS: {
    stream_ops: { fsync?(stream: Stream): number };
    tryFSOperation<Result>(operation: () => Result): Result;
    convertNodeCode(error: NodeJS.ErrnoException): number;
  };
}

export function flush(descriptor: number): void {
  // Windows cannot flush a folder, and has no need to.
  if (process.platform !== "win32" || fs.fstatSync(descriptor).isFile()) fs.fdatasyncSync(descriptor);
}

/** PGlite's file system, with the fsync that it lacks, and a record of the operating system's errors. */
class DurableFS extends NodeFS {
  diskError: string | undefined;
  #internals: Internals | undefined;

  override async init(pg: PGlite, options: Emscripten): Promise<{ emscriptenOpts: Emscripten }> {
    const { emscriptenOpts } = await super.init(pg, options);
    emscriptenOpts.preRun?.push((module) => {
      this.#internals = module as unknown as Internals;
      const { NODEFS } = this.#internals;
      const { convertNodeCode } = NODEFS;
      NODEFS.convertNodeCode = (error) => {
        if (!ORDINARY.test(error.code ?? "")) this.diskError = error.message;
        return convertNodeCode(error);
      };
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        NODEFS.tryFSOperation(() => flush(nfd as number));
        return 0;
      };
    });
    return { emscriptenOpts };
  }

  /** Closes the files of a Postgres that cannot be shut down. */
  abandon(): void {
    const streams = this.#internals?.FS.streams.splice(0) ?? [];
    for (const nfd of new Set(streams.flatMap((stream) => stream?.nfd ?? []))) fs.closeSync(nfd);
  }
}

/** One run of the embedded Postgres. After a `StoppedError` or a `DamageError` it is over, and another must be opened. */
export class Database {
  readonly #files: DurableFS | undefined;
  readonly #pglite: PGlite;
  /** The message with which Postgres ended. */
  #fatal: string | undefined;
  #flushesCommits = true;

  /** With no folder it lives in memory. */
  private constructor(folder: string | undefined, loadDataDir: Blob | undefined) {
    this.#files = folder === undefined ? undefined : new DurableFS(folder);
    const options: PGliteOptions = {
      fs: this.#files,
      loadDataDir,
      startParams: START_PARAMS,
      extensions: folder === undefined ? {} : { amcheck },
      onStderr: (line) => {
        const [, level, message] = /^[^[]*\[\d+\] (FATAL|PANIC|DETAIL): +(.*)/.exec(line) ?? [];
        if (level && level !== "DETAIL") this.#fatal ??= message;
        else if (level && this.#fatal) this.#fatal += `. ${message}`;
        return false;
      },
    };
    this.#pglite = new PGlite(options);
    // PGlite swallows a crash, and would then loop for ever on the next message.
    const send = this.#pglite.execProtocolRawSync.bind(this.#pglite);
    this.#pglite.execProtocolRawSync = (message) => {
      if (this.#fatal) throw new Error(this.#fatal);
      return send(message);
    };
  }

  /** Starts Postgres, which replays its log, and checks every table and index of a database that already existed. */
  static async open(folder: string | undefined, { verify = false } = {}): Promise<Database> {
    const { exitCode } = process;
    const database = new Database(folder, folder === undefined ? await readEmptyDatabase() : undefined);
    try {
      await database.#pglite.waitReady;
      if (verify) await database.#pglite.exec(VERIFY);
      await database.#pglite.exec(`set ${SEARCH_PATH}`);
      return database;
    } catch (error) {
      throw database.#end(error, database.#fatal !== undefined || /^(XX|58P01)/.test(codeOf(error)));
    } finally {
      // Emscripten sets this process's exit code to that of Postgres.
      process.exitCode = exitCode;
    }
  }

  /** Marks this run of Postgres as over, and returns the error to throw. */
  #end(error: unknown, mayBeDamage: boolean): Error {
    this.#fatal ??= messageOf(error);
    this.#files?.abandon();
    const diskError = this.#files?.diskError;
    const isDamage = mayBeDamage && !diskError && !NOT_DAMAGE.test(this.#fatal);
    return isDamage ? new DamageError(this.#fatal) : new StoppedError(diskError ?? this.#fatal);
  }

  async query<Row>(text: string, values?: readonly unknown[]): Promise<PgQueryResult<Row>> {
    try {
      const result = values?.length
        ? await this.#pglite.query(text, [...values], AS_PG_DOES)
        : (await this.#pglite.exec(text, AS_PG_DOES)).at(-1);
      if (this.#fatal) throw new Error(this.#fatal);
      return { rows: (result?.rows ?? []) as Row[], rowCount: result?.rowCount };
    } catch (error) {
      const code = codeOf(error);
      const isOver = this.#fatal || this.#files?.diskError || DISK_FAULT.test(code) || CORRUPT.test(code);
      throw isOver ? this.#end(error, CORRUPT.test(code)) : error;
    }
  }

  /** A commit that is not flushed reaches the disk with the next one that is. */
  async flushCommits(wanted: boolean): Promise<void> {
    if (wanted !== this.#flushesCommits) await this.query(`set synchronous_commit to ${wanted}`);
    this.#flushesCommits = wanted;
  }

  async close(): Promise<void> {
    const { exitCode } = process;
    if (!this.#fatal) await this.#pglite.close();
    process.exitCode = exitCode;
  }
}
