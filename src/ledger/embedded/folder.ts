import fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { tryLock } from "fs-native-extensions";
import { InputError, messageOf, UnavailableError } from "../../base/errors.ts";
import type { Logger } from "../../base/log.ts";
import { DamageError, Database, flush, StoppedError } from "./database.ts";
import { unpackEmptyDatabase } from "./empty.ts";

/** Room for a new database and its first log segments. With less, Postgres would only start in order to stop again. */
const MIN_FREE_BYTES = 64 * 2 ** 20;
const SET_ASIDE = "ledger.damaged-";

function flushPath(path: string): void {
  const descriptor = fs.openSync(path, fs.statSync(path).isFile() ? "r+" : "r");
  try {
    flush(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The embedded ledger's files in `data_dir`. Only the process that holds the lock may open them. */
export class LedgerFolder {
  readonly #dataDir: string;
  readonly #path: string;
  /** Present until a new database is whole and on disk. */
  readonly #unfinished: string;
  #lock: number | undefined;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
    this.#path = join(dataDir, "ledger");
    this.#unfinished = join(dataDir, "ledger.unfinished");
  }

  /** The operating system holds this lock, so it ends with the process however that dies. */
  #tryLock(): boolean {
    const lock = fs.openSync(join(this.#dataDir, "lock"), "a");
    if (tryLock(lock)) this.#lock = lock;
    else fs.closeSync(lock);
    return this.#lock !== undefined;
  }

  lock(): void {
    fs.mkdirSync(this.#dataDir, { recursive: true, mode: 0o700 });
    if (!this.#tryLock())
      throw new InputError(`another Vigil is using ${this.#dataDir}: stop it, or set another data_dir`);
  }

  unlock(): void {
    if (this.#lock !== undefined) fs.closeSync(this.#lock);
    this.#lock = undefined;
  }

  #hasDatabase(): boolean {
    return !fs.existsSync(this.#unfinished) && fs.existsSync(this.#path) && fs.readdirSync(this.#path).length > 0;
  }

  /** A message, if the disk is too full to open the ledger. */
  shortage(): string | undefined {
    const { bavail, bsize } = fs.statfsSync(this.#dataDir);
    if (bavail * bsize >= MIN_FREE_BYTES) return undefined;
    return `the disk that holds ${this.#dataDir} is full, and the ledger needs ${MIN_FREE_BYTES / 2 ** 20} MB free`;
  }

  async #create(): Promise<Database> {
    fs.writeFileSync(this.#unfinished, "");
    flushPath(this.#dataDir);
    fs.rmSync(this.#path, { recursive: true, force: true });
    fs.mkdirSync(this.#path);
    await unpackEmptyDatabase(this.#path).catch((error: unknown) => {
      throw new StoppedError(messageOf(error));
    });
    const database = await Database.open(this.#path);
    for (const name of ["", ...fs.readdirSync(this.#path, { recursive: true, encoding: "utf8" })])
      flushPath(join(this.#path, name));
    fs.rmSync(this.#unfinished);
    flushPath(this.#dataDir);
    return database;
  }

  /** Opens the database after it has stopped. The running daemon relies on its contents, so this never creates a new one. */
  async reopen(): Promise<Database> {
    const shortage = this.shortage();
    if (shortage) throw new StoppedError(shortage);
    return openExisting(this.#path);
  }

  /** Opens the database. If there is none, or it is damaged, this starts a new one. */
  async open(log?: Logger): Promise<Database> {
    try {
      const shortage = this.shortage();
      if (shortage) throw new StoppedError(shortage);
      return await (this.#hasDatabase() ? openExisting(this.#path) : this.#create());
    } catch (error) {
      if (error instanceof StoppedError) throw new UnavailableError(`cannot open the ledger: ${error.message}`);
      if (!(error instanceof DamageError && this.#hasDatabase())) throw error;
      this.setAside(error, log);
      return this.open(log);
    }
  }

  /** Keeps a damaged database under another name, where nothing opens or deletes it. */
  setAside(err: DamageError, log?: Logger): void {
    const folder = join(this.#dataDir, SET_ASIDE + new Date().toISOString().replaceAll(":", ""));
    if (fs.existsSync(this.#path)) fs.renameSync(this.#path, folder);
    log?.error(
      { err, folder },
      "the ledger is damaged, so it was set aside; a new one will be rebuilt from DataHub, without its history",
    );
  }

  /** The names of the damaged databases that have been set aside, oldest first. */
  damagedCopies(): string[] {
    return fs
      .readdirSync(this.#dataDir)
      .filter((name) => name.startsWith(SET_ASIDE))
      .sort();
  }

  /** Checks a copy of the database, since opening it changes it. A database in use is skipped: its daemon has checked it. */
  async findDamage(): Promise<string | undefined> {
    if (!this.#hasDatabase() || !this.#tryLock()) return undefined;
    const scratch = fs.mkdtempSync(join(tmpdir(), "vigil-doctor-"));
    try {
      const copy = join(scratch, basename(this.#path));
      fs.cpSync(this.#path, copy, { recursive: true, dereference: true });
      this.unlock();
      await (await openExisting(copy)).close();
      return undefined;
    } catch (error) {
      if (error instanceof DamageError) return error.message;
      throw error;
    } finally {
      this.unlock();
      fs.rmSync(scratch, { recursive: true, force: true });
    }
  }
}

async function openExisting(path: string): Promise<Database> {
  // PGlite would write a new database over the files of one that lacks this.
  if (!fs.statSync(join(path, "PG_VERSION"), { throwIfNoEntry: false }))
    throw new DamageError("its PG_VERSION file is missing");
  return Database.open(path, { verify: true });
}
