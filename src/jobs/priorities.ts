import { setTimeout as sleep } from "node:timers/promises";
import type { Pause } from "../base/cancellation.ts";
import type { Intake } from "../events/event.ts";

// The consumer and the jobs share one thread. Under load, urgent jobs go first, then the consumer, then bulk jobs. Each
// may make the others wait for only part of every period, so nothing starves.

const PERIOD_MS = 15_000;
/** Keys coalesce while bulk jobs wait, so reading a backlog first also leaves less to do. */
const BACKLOG_MS_PER_PERIOD = 10_000;
/** A diagnosis that takes longer is waiting for its warehouse, and gains nothing from a free thread. */
const URGENT_MS_PER_PERIOD = 2000;
/** A job with fewer keys is a live change, which is quick and should not wait for a diagnosis. */
const LARGE_JOB_KEYS = 10;
const POLL_MS = 10;

/** Makes callers wait while something is busy, for a limited time in each period. */
class Precedence {
  readonly #isBusy: () => boolean;
  readonly #msPerPeriod: number;
  #periodEnd = 0;
  #leftMs = 0;
  #waiting: Promise<void> | undefined;

  constructor(isBusy: () => boolean, msPerPeriod: number) {
    this.#isBusy = isBusy;
    this.#msPerPeriod = msPerPeriod;
  }

  async #spend(): Promise<void> {
    const started = performance.now();
    if (started >= this.#periodEnd) [this.#periodEnd, this.#leftMs] = [started + PERIOD_MS, this.#msPerPeriod];
    const deadline = Math.min(started + this.#leftMs, this.#periodEnd);
    while (this.#isBusy() && performance.now() < deadline) await sleep(POLL_MS);
    this.#leftMs -= performance.now() - started;
  }

  /** Callers that wait together spend the time once. */
  async giveWay(): Promise<void> {
    if (!this.#isBusy()) return;
    this.#waiting ??= this.#spend().finally(() => {
      this.#waiting = undefined;
    });
    await this.#waiting;
  }
}

/** Tracks one handler's urgent work. Each has its own time, so that a stream of metrics cannot use up a diagnosis's. */
class UrgentWork {
  readonly precedence = new Precedence(
    () => this.#running > 0 || performance.now() < this.#lingersUntil,
    URGENT_MS_PER_PERIOD,
  );
  readonly #lingerMs: number;
  #running = 0;
  #lingersUntil = 0;

  constructor(lingerMs: number) {
    this.#lingerMs = lingerMs;
  }

  async track<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#running++;
    try {
      return await work();
    } finally {
      this.#running--;
      this.#lingersUntil = performance.now() + this.#lingerMs;
    }
  }
}

export interface PriorityRules {
  /** Urgent handlers, in the order in which they follow one another. Each stays urgent for `lingerMs` after a run. */
  urgent: { handler: string; lingerMs: number }[];
  /** The urgent handler to which taking in metrics counts. */
  metrics: string;
  bulk: string[];
  hasBacklog(): boolean;
}

export class Priorities {
  readonly #rules: PriorityRules;
  readonly #urgent: Map<string, UrgentWork>;
  readonly #backlog: Precedence;

  constructor(rules: PriorityRules) {
    this.#rules = rules;
    this.#urgent = new Map(rules.urgent.map(({ handler, lingerMs }) => [handler, new UrgentWork(lingerMs)]));
    this.#backlog = new Precedence(rules.hasBacklog, BACKLOG_MS_PER_PERIOD);
  }

  async #giveWayToUrgentWork(): Promise<void> {
    for (const { precedence } of this.#urgent.values()) await precedence.giveWay();
  }

  #track<Result>(handler: string, work: () => Promise<Result>): Promise<Result> {
    return this.#urgent.get(handler)?.track(work) ?? work();
  }

  /**
   * Reads a job's keys and runs it, when its turn comes. Marks that arrive before the read cause no further run. A large
   * bulk job is given a `pause`, to await between its steps.
   */
  runJob<Key>(
    handler: string,
    read: () => Promise<Key[]>,
    run: (keys: Key[], pause?: Pause) => Promise<void>,
  ): Promise<void> {
    const isBulk = this.#rules.bulk.includes(handler);
    return this.#track(handler, async () => {
      if (isBulk) await this.#backlog.giveWay();
      const keys = await read();
      await run(keys, isBulk && keys.length >= LARGE_JOB_KEYS ? () => this.#giveWayToUrgentWork() : undefined);
    });
  }

  /** An intake that takes metrics as urgent work, and holds a backlog of changes back while there is any. */
  over(intake: Intake): Intake {
    const giveWay = async (): Promise<void> => {
      if (this.#rules.hasBacklog()) await this.#giveWayToUrgentWork();
    };
    return {
      ...intake,
      giveWay,
      accept: async (batch) => {
        if (batch.metrics.length > 0) return this.#track(this.#rules.metrics, () => intake.accept(batch));
        await giveWay();
        return intake.accept(batch);
      },
    };
  }
}
