import type { ChangeLogRecord } from "./store.ts";

export const VERSIONED_TOPIC = "MetadataChangeLog_Versioned_v1";
export const TIMESERIES_TOPIC = "MetadataChangeLog_Timeseries_v1";

/** Past this many records the older half is dropped, as a broker's retention would drop it. */
const RETAINED = 400_000;

/** One partition of a topic, in memory, for the poll API. */
export class Topic {
  #records: ChangeLogRecord[] = [];
  #first = 0;
  readonly #waiting = new Set<{ end: number; wake: () => void }>();

  get end(): number {
    return this.#first + this.#records.length;
  }

  append(change: ChangeLogRecord): void {
    if (this.#records.push(change) > RETAINED) {
      this.#records = this.#records.slice(RETAINED / 2);
      this.#first += RETAINED / 2;
    }
    for (const waiter of this.#waiting) if (this.end >= waiter.end) waiter.wake();
  }

  /** With no record that recent, GMS goes back to the very beginning. */
  offsetAt(time: number): number {
    const index = this.#records.findIndex((change) => change.created.time >= time);
    return this.#first + Math.max(index, 0);
  }

  /** Answers when `limit` records are there or the time is up, never sooner. Returns them and the next offset. */
  async read(offset: number, limit: number, waitMs: number, signal: AbortSignal): Promise<[ChangeLogRecord[], number]> {
    const from = Math.min(Math.max(offset, this.#first), this.end);
    if (this.end < from + limit && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.#waiting.delete(waiter);
          resolve();
        };
        const timer = setTimeout(wake, waitMs);
        const waiter = { end: from + limit, wake };
        this.#waiting.add(waiter);
        signal.addEventListener("abort", wake);
      });
    }
    const start = Math.max(from - this.#first, 0);
    const records = this.#records.slice(start, start + limit);
    return [records, this.#first + start + records.length];
  }
}
