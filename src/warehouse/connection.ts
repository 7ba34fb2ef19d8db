import pLimit, { type LimitFunction } from "p-limit";
import pTimeout from "p-timeout";
import { currentSignal } from "../base/cancellation.ts";
import { UnavailableError } from "../base/errors.ts";
import type { WarehouseSettings } from "../config/warehouses.ts";
import { type Engine, SHUTTING_DOWN, timedOut } from "./engine.ts";
import { hidingValues, LoginError } from "./query-errors.ts";

/** One slow table times out alone. This many timeouts with no answer between them mean that the warehouse has hung. */
const TIMEOUTS_WHEN_HUNG = 3;
/** How long a read that is sent to a hung warehouse is waited for. Any answer in that time shows that it is back. */
const TRIAL_MS = 5000;
/** Some warehouses lock an account after five failed logins, so each pause is four times the last. */
const LOGIN_PAUSE_MS = { first: 15 * 60_000, longest: 12 * 3_600_000 };
/** The pause for a person's request is short, because they may just have fixed the account. */
const LOGIN_PAUSE_FOR_REQUESTS_MS = 10_000;

/** One warehouse, and what is known of its health. A hung or refusing one fails its reads at once, and holds up no job. */
export class Connection {
  readonly #open: () => Promise<Engine>;
  readonly #timeoutMs: number;
  readonly #reads: LimitFunction;
  readonly #logins = pLimit(1);
  /** One for each read that a caller is still waiting for. */
  readonly #waiting = new Set<AbortController>();
  #engine: Promise<Engine> | undefined;
  #closed = false;
  #timeouts = 0;
  #trial: NodeJS.Timeout | undefined;
  #loggedIn = false;
  #refusal: { error: LoginError; at: number; pauseMs: number } | undefined;

  constructor(settings: Pick<WarehouseSettings, "timeout" | "concurrency">, open: () => Promise<Engine>) {
    this.#open = open;
    this.#timeoutMs = settings.timeout;
    this.#reads = pLimit(settings.concurrency);
  }

  get #isHung(): boolean {
    return this.#timeouts >= TIMEOUTS_WHEN_HUNG;
  }

  /** Why reads are failing without being sent, if they are. */
  get problem(): string | undefined {
    if (this.#refusal) return "refused the login";
    return this.#isHung ? "is not answering" : undefined;
  }

  /** Fails the waiting reads, unless the warehouse answers within the next few seconds. */
  #startTrial(): void {
    clearTimeout(this.#trial);
    this.#trial = setTimeout(
      () => {
        this.#trial = undefined;
        if (this.#isHung) this.#releaseWaiting();
      },
      Math.min(TRIAL_MS, this.#timeoutMs),
    );
  }

  #releaseWaiting(): void {
    for (const read of this.#waiting) read.abort(new UnavailableError("the warehouse is not answering"));
  }

  /**
   * Runs a call, and counts `weight` timeouts if it takes too long. Time decides, since drivers report timeouts
   * differently.
   */
  async #timed<Answer>(weight: number, call: () => Promise<Answer>): Promise<Answer> {
    const started = performance.now();
    try {
      const milliseconds = 2 * this.#timeoutMs + TRIAL_MS;
      return await pTimeout(call(), { milliseconds, message: timedOut(this.#timeoutMs) });
    } catch (error) {
      if (performance.now() - started >= 0.95 * this.#timeoutMs) {
        this.#timeouts += weight;
        if (this.#isHung && !this.#trial) this.#startTrial();
      }
      if (error instanceof LoginError) this.#noteRefusal(error, started);
      throw error;
    }
  }

  #noteRefusal(error: LoginError, started: number): void {
    this.#loggedIn = false;
    // Logins that were under way together count as one.
    if (this.#refusal && this.#refusal.at > started) return;
    const pauseMs = Math.min(this.#refusal ? 4 * this.#refusal.pauseMs : LOGIN_PAUSE_MS.first, LOGIN_PAUSE_MS.longest);
    this.#refusal = { error, at: performance.now(), pauseMs };
  }

  /** Until a login has worked, calls go one at a time, so that a wrong password is tried once and not for every table. */
  #send<Answer>(read: AbortSignal, isJob: boolean, weight: number, call: () => Promise<Answer>): Promise<Answer> {
    const attempt = async (): Promise<Answer> => {
      read.throwIfAborted();
      const { error, at = 0, pauseMs = 0 } = this.#refusal ?? {};
      if (error && performance.now() - at < (isJob ? pauseMs : LOGIN_PAUSE_FOR_REQUESTS_MS)) throw error;
      const answer = await this.#timed(weight, call);
      [this.#loggedIn, this.#refusal] = [true, undefined];
      return answer;
    };
    if (this.#loggedIn) return attempt();
    // Once one call has logged in, the calls that waited for it run in parallel.
    const afterLogin = this.#logins(async () => (this.#loggedIn ? undefined : { answer: await attempt() }));
    return afterLogin.then((done) => (done ? done.answer : attempt()));
  }

  #connect(): Promise<Engine> {
    if (this.#closed) throw new Error(SHUTTING_DOWN);
    this.#engine ??= this.#open()
      .then(hidingValues)
      .catch((error: unknown) => {
        this.#engine = undefined;
        throw error;
      });
    return this.#engine;
  }

  async #run<Value>(queries: (engine: Engine) => Promise<Value>, read: AbortSignal, isJob: boolean): Promise<Value> {
    read.throwIfAborted();
    const engine = await this.#connect();
    const value = await queries({
      ...engine,
      // `describe` reads only metadata. One timeout shows that the warehouse has hung, but an answer does not show that
      // it is back.
      describe: (name) => this.#send(read, isJob, TIMEOUTS_WHEN_HUNG, () => engine.describe(name)),
      query: async (sql, zone) => {
        const rows = await this.#send(read, isJob, 1, () => engine.query(sql, zone));
        this.#timeouts = 0;
        return rows;
      },
    });
    this.#timeouts = 0;
    return value;
  }

  /** Runs a table's queries within the limit on reads. A read whose caller has gone sends no further query. */
  async read<Value>(queries: (engine: Engine) => Promise<Value>): Promise<Value> {
    const job = currentSignal.getStore();
    job?.throwIfAborted();
    const read = new AbortController();
    const abort = (): void => read.abort(job?.reason);
    job?.addEventListener("abort", abort);
    this.#waiting.add(read);
    if (this.#isHung) {
      if (this.#reads.activeCount < this.#reads.concurrency) this.#startTrial();
      // Every slot holds a query that has already had its trial.
      else if (!this.#trial) this.#releaseWaiting();
    }
    try {
      read.signal.throwIfAborted();
      const value = this.#reads(() => this.#run(queries, read.signal, job !== undefined));
      return await pTimeout(value, { milliseconds: Number.POSITIVE_INFINITY, signal: read.signal });
    } finally {
      job?.removeEventListener("abort", abort);
      this.#waiting.delete(read);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#trial);
    await (await this.#engine)?.close();
  }
}
