import type { Observation } from "./observation.ts";

/** An observation, with what it takes to tell how much of it must be read again. Times are epoch milliseconds. */
export interface CachedObservation extends Observation {
  /** A digest of the settings and the declared key that it was read with. */
  request: string;
  /** When the last full read began, and when the last read of the newest days did. */
  surveyedAt: number;
  readAt: number;
  /** Its older days have changed since they were read, so a diagnosis must read them again. */
  isRestated?: boolean;
  /** A digest of what the recomputation was asked, and when it began. */
  recomputed?: { request: string; at: number };
}

export interface ProfileStore {
  load(table: string): Promise<CachedObservation | undefined>;
  save(table: string, observation: CachedObservation): Promise<void>;
}

/** Runs the reads of one table one at a time, so that each can reuse what the previous one read. */
export class ProfileCache {
  readonly #store: ProfileStore;
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(store: ProfileStore) {
    this.#store = store;
  }

  /** `refresh` returns the cached observation if that is recent enough. Any other `value` that it returns is stored. */
  update<Result extends { value: CachedObservation } | object>(
    table: string,
    refresh: (cached: CachedObservation | undefined) => Promise<Result>,
  ): Promise<Result> {
    const run = async (): Promise<Result> => {
      const cached = await this.#store.load(table);
      const result = await refresh(cached);
      if ("value" in result && result.value !== cached)
        await this.#store.save(table, result.value as CachedObservation);
      return result;
    };
    const turn = (this.#turns.get(table) ?? Promise.resolve()).then(run, run).finally(() => {
      if (this.#turns.get(table) === turn) this.#turns.delete(table);
    });
    this.#turns.set(table, turn);
    return turn;
  }
}
