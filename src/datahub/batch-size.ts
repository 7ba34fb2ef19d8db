import { TimedOutError } from "../base/errors.ts";

/** How much to put in one request. It halves when GMS times out, and doubles again while GMS answers with time to spare. */
export class BatchSize {
  current: number;
  readonly #largest: number;
  readonly #timeoutMs: number;

  constructor(largest: number, timeoutMs: number) {
    this.current = largest;
    this.#largest = largest;
    this.#timeoutMs = timeoutMs;
  }

  /** Sends a request of `size` items, and adjusts `current`. A timeout lowers it only if the request could have been split. */
  async send<Answer>(size: number, request: () => Promise<Answer>, divisible = size > 1): Promise<Answer> {
    const started = performance.now();
    try {
      const answer = await request();
      if (size >= this.current && performance.now() - started < this.#timeoutMs / 4)
        this.current = Math.min(this.#largest, this.current * 2);
      return answer;
    } catch (error) {
      if (error instanceof TimedOutError && divisible) this.current = Math.min(this.current, Math.floor(size / 2));
      throw error;
    }
  }
}
