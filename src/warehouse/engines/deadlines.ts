import { timedOut } from "../engine.ts";

/** Time limits for an engine that runs in this process, and so has no server to enforce one. */
export class Deadlines {
  readonly #running = new Set<() => void>();
  readonly #timeoutMs: number;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  async run<Result>(engine: { interrupt(): void }, query: () => Promise<Result>): Promise<Result> {
    let repeating: NodeJS.Timeout | undefined;
    // An interrupt is lost if the query is still waiting for a thread, so it is repeated.
    const stop = (): void => {
      repeating ??= setInterval(() => engine.interrupt(), 20);
    };
    const timer = setTimeout(stop, this.#timeoutMs);
    this.#running.add(stop);
    try {
      return await query();
    } catch (error) {
      throw repeating ? timedOut(this.#timeoutMs) : error;
    } finally {
      this.#running.delete(stop);
      clearTimeout(timer);
      clearInterval(repeating);
    }
  }

  stopAll(): void {
    for (const stop of this.#running) stop();
  }
}
