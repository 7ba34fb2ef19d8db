import pLimit from "p-limit";
import pTimeout, { TimeoutError } from "p-timeout";
import { UnavailableError } from "../base/errors.ts";
import { Ledger, type Sql } from "../ledger/ledger.ts";

/** The embedded ledger has one session, so everything else waits while a transaction is open. */
const LONGEST_TRANSACTION_MS = { embedded: 5000, direct: 15_000, pooler: 15_000 };
/** After one has been cut short, the handler's transactions wait this long, so that Vigil's own work keeps pace. */
const CIRCUIT_OPEN_MS = 60_000;

/**
 * Together, users' handlers take at most 6 of the pool's 10 connections. The two kinds are counted apart, so that a
 * statement never waits for a transaction that is waiting for it.
 */
const LIMITS = { transactions: pLimit(3), statements: pLimit(3) };

/** The ledger for one user's handler. It limits the connections in use, and gives each transaction a deadline. */
export class UserLedger extends Ledger {
  readonly #ledger: Ledger;
  #circuitOpenUntil = 0;

  constructor(ledger: Ledger) {
    super(ledger.pool);
    this.#ledger = ledger;
  }

  override query<Row = never>(text: string, values?: unknown[]): Promise<Row[]> {
    return LIMITS.statements(() => this.#ledger.query<Row>(text, values));
  }

  override transaction<Result>(body: (sql: Sql) => Promise<Result>): Promise<Result> {
    const milliseconds = LONGEST_TRANSACTION_MS[this.pool.kind];
    const limited = async (sql: Sql): Promise<Result> => {
      if (performance.now() < this.#circuitOpenUntil)
        throw new UnavailableError("one of its transactions was cut short less than a minute ago");
      const fallback = (): never => {
        this.#circuitOpenUntil = performance.now() + CIRCUIT_OPEN_MS;
        throw new TimeoutError(`its transaction was open for ${milliseconds / 1000} s, and was rolled back`);
      };
      return pTimeout(Promise.resolve(body(sql)), { milliseconds, fallback });
    };
    return LIMITS.transactions(() => this.#ledger.transaction(limited));
  }
}
