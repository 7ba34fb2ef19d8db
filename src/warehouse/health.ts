import { currentSignal } from "../base/cancellation.ts";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { WarehouseSettings } from "../config/warehouses.ts";
import { Connection } from "./connection.ts";
import type { Engine } from "./engine.ts";
import type { EngineName } from "./engines/registry.ts";
import { hidingValues } from "./query-errors.ts";

/** A warehouse is checked only if nothing has been sent to it for this long. */
const CHECK_AFTER_MS = 60_000;

/** On the others a check could start compute that is billed, or take a lock that keeps a DuckDB file's writer out. */
const FREE_TO_CHECK: EngineName[] = ["postgres", "mysql", "sqlite"];

type Settings = Pick<WarehouseSettings, "platform" | "timeout" | "concurrency">;

/**
 * A connection that remembers whether its warehouse could be reached. It goes by `describe`, which starts every read and
 * touches only metadata, so that one slow or forbidden table does not pass for an outage.
 */
export class MonitoredConnection {
  readonly #connection: Connection;
  readonly #isFreeToCheck: boolean;
  #last: { error?: string; started: number; at: Date } | undefined;
  #reads = 0;
  #usedAt = Number.NEGATIVE_INFINITY;
  #checking: Promise<void> | undefined;

  constructor(kind: EngineName, settings: Settings, open: () => Promise<Engine>) {
    // Redshift can be reached as if it were Postgres, and its serverless form bills for each query.
    this.#isFreeToCheck = FREE_TO_CHECK.includes(kind) && settings.platform.toLowerCase() !== "redshift";
    this.#connection = new Connection(settings, () => this.#monitor(open));
  }

  /** It may quote the driver, and so hold a secret. */
  get problem(): string | undefined {
    const error = this.#last?.error;
    return this.#connection.problem ?? (error === undefined ? undefined : `cannot be reached: ${error}`);
  }

  /** When it last answered or failed to. */
  get triedAt(): Date | undefined {
    return this.#last?.at;
  }

  /** An attempt that times out late must not overrule a later one that was answered. */
  #note(started: number, error?: string): void {
    if (!this.#last || started >= this.#last.started) this.#last = { error, started, at: new Date() };
  }

  async #monitor(open: () => Promise<Engine>): Promise<Engine> {
    const engine = await open().then(hidingValues, (error: unknown) => {
      this.#note(performance.now(), messageOf(error));
      throw error;
    });
    const describe: Engine["describe"] = async (name) => {
      const started = performance.now();
      try {
        const layout = await engine.describe(name);
        this.#note(started);
        return layout;
      } catch (error) {
        if (error instanceof UnavailableError) this.#note(started, error.message);
        throw error;
      }
    };
    return { ...engine, describe };
  }

  async read<Value>(queries: (engine: Engine) => Promise<Value>): Promise<Value> {
    this.#reads++;
    try {
      return await this.#connection.read(queries);
    } finally {
      this.#reads--;
      this.#usedAt = performance.now();
    }
  }

  /** Looks up a table that need not exist, unless the warehouse is in use or was a moment ago. It never rejects. */
  async check(): Promise<void> {
    const isIdle = this.#reads === 0 && performance.now() - this.#usedAt >= CHECK_AFTER_MS;
    // Where only queries hang, an answer about metadata would clear the warning without showing that they are back.
    const hidesProblem = this.#connection.problem !== undefined && this.#last !== undefined && !this.#last.error;
    if (isIdle && !hidesProblem && this.#isFreeToCheck) {
      const started = performance.now();
      // It runs as a job does, so that it keeps to the long pauses after a refused login.
      this.#checking = currentSignal
        .run(new AbortController().signal, () => this.read((engine) => engine.describe({ table: "vigil_health" })))
        .then(
          () => {},
          (error: unknown) => this.#note(started, messageOf(error)),
        );
    }
    await this.#checking;
  }

  close(): Promise<void> {
    return this.#connection.close();
  }
}
