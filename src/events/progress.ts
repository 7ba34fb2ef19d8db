import { setTimeout as sleep } from "node:timers/promises";
import pTimeout from "p-timeout";
import { messageOf } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Batch, Intake, SourceHealth } from "./event.ts";

/** Several times the longest that an idle fetch takes. */
const STALLED_AFTER_MS = 45_000;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 5000;
const STOP_WAIT_MS = 5000;

/** Tracks the progress and failures of one stream of events, for its health and for the backoff between retries. */
export class Progress {
  consumed = 0;
  lag: number | null = null;
  progressedAt = 0;
  /** Failures since the last progress. */
  failures = 0;
  #failedAt = Date.now();
  #problem: string | null = null;
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Records progress, which clears any problem. */
  advance(): void {
    if (this.#problem) this.#log.info("consuming again");
    this.#problem = null;
    this.failures = 0;
    this.progressedAt = Date.now();
  }

  /** Records a failure, then waits for longer after each one. It returns early on abort. */
  async fail(error: unknown, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const problem = messageOf(error);
    if (problem !== this.#problem) this.#log.warn({ err: error }, "not consuming; will keep trying");
    this.#problem = problem;
    this.#failedAt = Date.now();
    const longest = Math.min(FIRST_BACKOFF_MS * 2 ** this.failures++, MAX_BACKOFF_MS);
    await sleepUnlessAborted(longest * (0.5 + Math.random() / 2), signal);
  }

  /** Tries until the step succeeds. It rejects only on abort. */
  async retryForever<Result>(step: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await step();
      } catch (error) {
        await this.fail(error, signal);
      }
    }
  }

  health(kind: SourceHealth["kind"]): SourceHealth {
    const stalled = Date.now() - this.progressedAt > STALLED_AFTER_MS;
    const silence = this.progressedAt ? `no progress for over ${STALLED_AFTER_MS / 1000} seconds` : "starting";
    const problem = this.#problem ?? (stalled ? silence : null);
    const { progressedAt, consumed, lag } = this;
    return {
      kind,
      ready: !problem,
      progressedAt,
      triedAt: Math.max(progressedAt, this.#failedAt),
      consumed,
      lag,
      problem,
    };
  }
}

export async function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => {});
}

/** Waits a few seconds at most, and ignores failure. Events whose work is cut short at shutdown are read again later. */
export async function waitBriefly(work: Promise<unknown>): Promise<void> {
  await pTimeout(work, { milliseconds: STOP_WAIT_MS }).catch(() => {});
}

export function emptyBatch(): Batch {
  return { changes: [], metrics: [], unreadable: [] };
}

/** Resolves once the batch is durable, however many attempts that takes. */
export async function handOver(
  batch: Batch,
  intake: Pick<Intake, "accept">,
  progress: Progress,
  signal: AbortSignal,
): Promise<void> {
  if (batch.changes.length + batch.metrics.length + batch.unreadable.length === 0) return;
  await progress.retryForever(() => intake.accept(batch), signal);
}
