import type { Ledger, Sql } from "../ledger/ledger.ts";

/** The ledger's time is saved this often, so that a clock that is set back while Vigil is stopped is noticed too. */
const SAVE_EVERY_MS = 30_000;
/** Smaller steps delay nothing for long, and replicas that read the clock together differ by less. */
const SMALLEST_STEP_MS = 5000;

/** Other sources' positions are not times, and Postgres may test a row's conditions in any order. */
const IS_RECENT = `case when positions.source = 'clock' then positions.position::timestamptz end
  between now() - $1::float8 * interval '1 ms' and now() + $2::float8 * interval '1 ms'`;

const hostOffset = (): number => Date.now() - performance.now();

/** Notices when the ledger's clock or this machine's is set back, which would make all waiting work wait that long. */
export class ClockWatch {
  #offset = hostOffset();

  /** This spares most checks a transaction. */
  async #isSavedTimeRecent(sql: Sql): Promise<boolean> {
    const query = `select 1 from positions where source = 'clock' and ${IS_RECENT}`;
    return (await sql.query(query, [SAVE_EVERY_MS, SMALLEST_STEP_MS])).length > 0;
  }

  /** An upper bound, in milliseconds, on how far the ledger's clock was set back. Only one replica sees each step. */
  async #ledgerStep(sql: Sql): Promise<number> {
    const [saved] = await sql.query<{ aheadMs: number | null }>(
      `with before as (select extract(epoch from position::timestamptz - now())::float8 * 1000 as "aheadMs"
         from positions where source = 'clock'
       ), saved as (
         insert into positions select 'clock', to_json(now()) #>> '{}'
         where not exists (select from before where "aheadMs" between -$1::float8 and $2::float8)
         on conflict (source) do update set position = excluded.position
         where not (${IS_RECENT})
         returning 1
       ) select "aheadMs" from before, saved`,
      [SAVE_EVERY_MS, SMALLEST_STEP_MS],
    );
    const aheadMs = saved?.aheadMs ?? 0;
    return aheadMs > 0 ? aheadMs + SAVE_EVERY_MS + SMALLEST_STEP_MS : 0;
  }

  /** Calls `onStep` in a transaction if either clock has been set back. It is given 0 if only this machine's has. */
  async check(ledger: Ledger, onStep: (sql: Sql, ledgerStepMs: number) => Promise<void>): Promise<void> {
    const offset = hostOffset();
    const hostStepped = this.#offset - offset > SMALLEST_STEP_MS;
    if (hostStepped || !(await this.#isSavedTimeRecent(ledger))) {
      await ledger.transaction(async (sql) => {
        const stepMs = await this.#ledgerStep(sql);
        if (stepMs > 0 || hostStepped) await onStep(sql, stepMs);
      });
    }
    this.#offset = offset;
  }
}
