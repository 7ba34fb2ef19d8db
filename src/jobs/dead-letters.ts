import { digest } from "../base/digest.ts";
import { InputError, NotFoundError } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import type { Ledger, Sql } from "../ledger/ledger.ts";
import type { DueWork } from "./due-work.ts";

/** Work that kept failing, which has a handler and a key, or a record that could not be read or routed. */
export interface DeadLetter {
  id: string;
  handler: string | null;
  key: string | null;
  origin: string | null;
  cause: string;
  /** The start of an unreadable record, in base64. */
  sample: string | null;
  failedAt: string;
}

export type Failure = Pick<DeadLetter, "cause"> & Partial<Pick<DeadLetter, "handler" | "key" | "origin" | "sample">>;

const MAX_CAUSE_LENGTH = 2000;

export class DeadLetters {
  readonly #ledger: Ledger;
  readonly #work: DueWork;

  constructor(ledger: Ledger, work: DueWork) {
    this.#ledger = ledger;
    this.#work = work;
  }

  /** The same failure is one letter, however often a replay brings it back. */
  async add(sql: Sql, failures: Failure[]): Promise<void> {
    if (failures.length === 0) return;
    const rows = failures.map((failure) => ({
      ...failure,
      id: digest([failure.handler, failure.key ?? [failure.origin, failure.sample]]),
      cause: clip(failure.cause, MAX_CAUSE_LENGTH, "").replace(/[\0\p{Cs}]/gu, "\ufffd"),
    }));
    await sql.query(
      `insert into dead_letters (id, handler, key, origin, cause, sample)
       select distinct on (id) * from json_to_recordset($1) letter (id text, handler text, key text, origin text, cause text, sample text)
       order by id on conflict (id) do update set cause = excluded.cause, failed_at = now()`,
      [JSON.stringify(rows)],
    );
  }

  /** Deletes the letters for keys whose work has since succeeded. */
  async clear(handler: string, keys: string[]): Promise<void> {
    await this.#ledger.query("delete from dead_letters where handler = $1 and key = any ($2)", [handler, keys]);
  }

  async list(limit: number, offset = 0): Promise<DeadLetter[]> {
    const rows = await this.#ledger.query<Omit<DeadLetter, "failedAt"> & { failedAt: Date }>(
      `select id, handler, key, origin, cause, sample, failed_at as "failedAt" from dead_letters
       order by failed_at desc, id limit $1 offset $2`,
      [limit, offset],
    );
    return rows.map((row) => ({ ...row, failedAt: row.failedAt.toISOString() }));
  }

  async count(): Promise<number> {
    return (await this.#ledger.query<{ count: number }>("select count(*)::int from dead_letters"))[0]?.count ?? 0;
  }

  async #take(sql: Sql, id: string): Promise<Pick<DeadLetter, "handler" | "key">> {
    const [letter] = await sql.query<DeadLetter>("delete from dead_letters where id = $1 returning handler, key", [id]);
    if (!letter) throw new NotFoundError(`there is no dead letter ${id}`);
    return letter;
  }

  retry(id: string): Promise<void> {
    return this.#ledger.transaction(async (sql) => {
      const { handler, key } = await this.#take(sql, id);
      if (handler === null || key === null)
        throw new InputError("this record never became work, so it can only be dismissed");
      await this.#work.mark(sql, handler, [key]);
    });
  }

  async dismiss(id: string): Promise<void> {
    await this.#take(this.#ledger, id);
  }

  async prune(before: Date): Promise<void> {
    await this.#ledger.query("delete from dead_letters where failed_at < $1", [before]);
  }
}
