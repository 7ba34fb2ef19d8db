import pTimeout from "p-timeout";
import { SHUTTING_DOWN, timedOut } from "../engine.ts";

/** A query that a service has accepted. */
export interface RemoteQuery {
  /** Waits for the result. The signal aborts when nobody wants it any more. */
  rows(signal: AbortSignal): Promise<unknown[][]>;
  cancel(): Promise<unknown>;
}

/** How long a service gets to acknowledge a cancel, or the end of a session. */
export const ACKNOWLEDGE_MS = 5000;

/** Time limits for a service that goes on running a query, and billing for it, after its client has given up. */
export class RemoteQueries {
  readonly #running = new Set<AbortController>();
  readonly #cancelling = new Set<Promise<unknown>>();
  readonly #timeoutMs: number;
  #closed = false;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  async run(start: () => Promise<RemoteQuery>): Promise<unknown[][]> {
    // A probe sends one query after another, and nothing would cancel one that it sent now.
    if (this.#closed) throw new Error(SHUTTING_DOWN);
    const started = start();
    const stop = new AbortController();
    stop.signal.addEventListener("abort", () => this.#cancel(started));
    this.#running.add(stop);
    try {
      const rows = started.then((query) => query.rows(stop.signal));
      return await pTimeout(rows, {
        milliseconds: this.#timeoutMs,
        message: timedOut(this.#timeoutMs),
        signal: stop.signal,
      });
    } catch (error) {
      // A failure to fetch the result does not show that the query has ended.
      stop.abort();
      throw error;
    } finally {
      this.#running.delete(stop);
    }
  }

  #cancel(started: Promise<RemoteQuery>): void {
    const cancelled = started.then((query) => query.cancel()).catch(() => {});
    const settled = pTimeout(cancelled, { milliseconds: ACKNOWLEDGE_MS, message: false });
    this.#cancelling.add(settled);
    void settled.then(() => this.#cancelling.delete(settled));
  }

  /** Cancels what is running, and waits until the service has heard of every cancel. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const stop of this.#running) stop.abort();
    await Promise.all(this.#cancelling);
  }
}
