import { setMaxListeners } from "node:events";
import { groupBy } from "es-toolkit";
import pTimeout from "p-timeout";
import { currentSignal, type Pause, pauses } from "../base/cancellation.ts";
import { messageOf, TimedOutError, UnavailableError } from "../base/errors.ts";
import type { Sql } from "../ledger/ledger.ts";
import { ClockWatch } from "./clock.ts";
import type { DueKey, OpenJob } from "./due-work.ts";
import { HANDLER_DEFAULTS, type Handler, intervalOf, type JobContext } from "./handler.ts";
import { currentOrigin } from "./origin.ts";
import type { Priorities } from "./priorities.ts";
import type { HandlerQueue, Queues } from "./queues.ts";

/** The one key of a scheduled handler. */
export const TICK = "tick";

/** How often to look for work that another replica marked and left, and for jobs that are lost or have stalled. */
const RECONCILE_MS = 5000;
const SHUTDOWN_GRACE_MS = 5000;
const OPEN_JOBS_PER_WORKER = 8;

export interface JobReport {
  handler: string;
  outcome: "done" | "waiting" | "failed" | "dead";
  keys: number;
  seconds: number;
}

export interface RunnerHooks {
  /** Decides when a job that has left its queue may start. Without it, each starts at once. */
  priorities?: Priorities;
  onJobEnd?(report: JobReport): void;
  /** Called when a clock has been set back, in the transaction that moves due work, to move other stored times too. */
  onClockStep?(sql: Sql, stepMs: number): Promise<void>;
}

/** A handler with its queue, and with defaults in place of the settings that it left out. */
type Registration<Context> = typeof HANDLER_DEFAULTS & { handler: Handler<Context>; queue: HandlerQueue };

/** Brings every schedule's next run forward to now. */
export async function runSchedules<Context extends JobContext>(
  { config, ledger, work }: Context,
  handlers: Handler<Context>[],
): Promise<void> {
  for (const handler of handlers)
    if (intervalOf(handler, config) !== undefined) await work.mark(ledger, handler.name, [TICK]);
}

/** Moves due work into the queues and runs it. Each handler has its own queue, so none waits behind another. */
export class Runner<Context extends JobContext> {
  readonly #context: Context;
  readonly #registrations = new Map<string, Registration<Context>>();
  readonly #hooks: RunnerHooks;
  readonly #stopping = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  readonly #woken = new Set<string>();
  readonly #clock = new ClockWatch();
  #dispatching: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** `#timerAt` and `#reconciledAt` are read from the monotonic clock, which is never set back. */
  #timerAt = Number.POSITIVE_INFINITY;
  #reconciledAt = Number.NEGATIVE_INFINITY;
  #timerFired = false;
  #stopped = false;
  /** When the dispatcher last finished a round, whether or not the ledger answered, on the monotonic clock. */
  progressedAt = performance.now();
  problem: string | null = null;

  constructor(context: Context, handlers: Handler<Context>[], queues: Queues, hooks: RunnerHooks = {}) {
    this.#context = context;
    this.#hooks = hooks;
    setMaxListeners(0, this.#stopping.signal);
    for (const handler of handlers) {
      const { batch, concurrency, attempts, timeoutMs } = { ...HANDLER_DEFAULTS, ...handler };
      const queue = queues.open(handler.name, concurrency, (id) => {
        const run = this.#takeJob({ id, handler: handler.name });
        this.#running.add(run);
        return run.finally(() => this.#running.delete(run));
      });
      this.#registrations.set(handler.name, { batch, concurrency, attempts, timeoutMs, handler, queue });
    }
    context.work.on("due", (name) => this.#wake([name]));
    this.#wake(this.#registrations.keys());
  }

  #wake(names: Iterable<string>): void {
    for (const name of names) if (this.#registrations.has(name)) this.#woken.add(name);
    if (this.#stopped || this.#dispatching || (this.#woken.size === 0 && !this.#timerFired)) return;
    // A run that marks work calls this, and the dispatcher must inherit neither its origin nor its signal.
    this.#dispatching = currentOrigin
      .run(undefined, () => currentSignal.run(undefined, () => this.#dispatch()))
      .finally(() => {
        this.#dispatching = undefined;
        this.progressedAt = performance.now();
        this.#wake([]);
      });
  }

  #wakeAllIn(ms: number): void {
    if (this.#stopped || performance.now() + ms >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = performance.now() + ms;
    this.#timer = setTimeout(
      () => {
        this.#timerAt = Number.POSITIVE_INFINITY;
        this.#timerFired = true;
        this.#wake([]);
      },
      Math.max(ms, 10),
    );
  }

  /** Repairs what no event announces: a clock that was set back, and jobs that are lost or have stalled. */
  async #reconcile(isIdle: boolean): Promise<void> {
    const { ledger, work, log } = this.#context;
    await this.#clock.check(ledger, async (sql, ledgerStepMs) => {
      log.warn("the clock was set back, so waiting work is brought forward");
      await work.rewind(sql, ledgerStepMs);
      await this.#hooks.onClockStep?.(sql, ledgerStepMs);
      sql.afterCommit(() => this.#wake(this.#registrations.keys()));
    });
    if (isIdle) return;
    await this.#onQueues(await work.jobsOpenFor(RECONCILE_MS), (queue, ids) =>
      Promise.all([queue.add(ids), queue.recoverStalled()]),
    );
  }

  /** Asks in one cheap query whether there is anything to do, which is all that most of an idle replica's rounds need. */
  async #wakeAllUnlessIdle(): Promise<void> {
    const names = [...this.#registrations.keys()];
    const idleMs = (await this.#context.work.idleFor(names)) ?? RECONCILE_MS;
    if (idleMs <= 0) this.#wake(names);
    else if (idleMs < RECONCILE_MS) this.#wakeAllIn(idleMs);
  }

  async #dispatch(): Promise<void> {
    const { work, log } = this.#context;
    try {
      if (this.#timerFired) {
        this.#timerFired = false;
        await this.#wakeAllUnlessIdle();
      }
      const limits = [...this.#woken].map((name) => {
        const { batch, concurrency } = this.#registrations.get(name) as Registration<Context>;
        return { name, batch, openJobs: concurrency * OPEN_JOBS_PER_WORKER };
      });
      this.#woken.clear();
      const isIdle = limits.length === 0;
      if (!isIdle) await this.#enqueue(await work.claim(limits));
      if (performance.now() - this.#reconciledAt >= RECONCILE_MS) {
        this.#reconciledAt = performance.now();
        await this.#reconcile(isIdle);
      }
      if (!isIdle) this.#wakeAllIn((await work.nextDueIn(limits.map(({ name }) => name))) ?? RECONCILE_MS);
      this.problem = null;
    } catch (err) {
      if (!this.problem && !this.#stopped)
        log.warn({ err }, "cannot queue work; it stays in the ledger until this passes");
      this.problem = messageOf(err);
    }
    this.#wakeAllIn(RECONCILE_MS);
  }

  #enqueue(jobs: OpenJob[]): Promise<void> {
    return this.#onQueues(jobs, (queue, ids) => queue.add(ids));
  }

  async #onQueues(jobs: OpenJob[], call: (queue: HandlerQueue, ids: string[]) => Promise<unknown>): Promise<void> {
    const calls = Object.entries(groupBy(jobs, (job) => job.handler)).map(([name, some]) => {
      const queue = this.#registrations.get(name)?.queue;
      return (
        queue &&
        call(
          queue,
          some.map((job) => job.id),
        )
      );
    });
    await pTimeout(Promise.all(calls), {
      milliseconds: 10_000,
      message: new UnavailableError("the queue is not answering"),
    });
  }

  async #invoke({ handler, timeoutMs }: Registration<Context>, due: DueKey[], pause?: Pause): Promise<void> {
    const origin = due.find((key) => key.origin)?.origin ?? undefined;
    const log = this.#context.log.child({ handler: handler.name, origin });
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    if (pause) pauses.set(abort.signal, pause);
    const stop = (): void => abort.abort();
    this.#stopping.signal.addEventListener("abort", stop);
    const keys = due.map(({ key }) => key);
    try {
      const run = currentOrigin.run(origin, async () =>
        currentSignal.run(abort.signal, () => handler.run(keys, { ...this.#context, log, signal: abort.signal })),
      );
      await pTimeout(run, {
        milliseconds: timeoutMs,
        message: `timed out after ${timeoutMs} ms`,
        signal: abort.signal,
      });
      log.debug({ keys: keys.length, first: keys[0] }, "job done");
    } catch (error) {
      stop();
      throw error;
    } finally {
      this.#stopping.signal.removeEventListener("abort", stop);
    }
  }

  #takeJob(job: OpenJob): Promise<void> {
    const read = (): Promise<DueKey[]> => this.#context.work.keysOf(job);
    const run = (due: DueKey[], pause?: Pause): Promise<void> => this.#runJob(job, due, pause);
    return this.#hooks.priorities?.runJob(job.handler, read, run) ?? read().then(run);
  }

  /** Throwing hands the job back to BullMQ, which tries it again after a backoff. */
  async #runJob(job: OpenJob, due: DueKey[], pause?: Pause): Promise<void> {
    const { work, ledger, deadLetters, config, log } = this.#context;
    const registration = this.#registrations.get(job.handler) as Registration<Context>;
    const repeatMs = intervalOf(registration.handler, config);
    const started = performance.now();
    const report = (outcome: JobReport["outcome"]): void =>
      this.#hooks.onJobEnd?.({
        handler: job.handler,
        outcome,
        keys: due.length,
        seconds: (performance.now() - started) / 1000,
      });
    try {
      if (due.length > 0) await this.#invoke(registration, due, pause);
    } catch (err) {
      if (this.#stopping.signal.aborted) throw err;
      const facts = { err, handler: job.handler, origin: due[0]?.origin, key: due[0]?.key, keys: due.length };
      if (err instanceof UnavailableError) {
        log.warn(facts, "job is waiting for a service");
        report("waiting");
        // The batch may be more than the service can do in time. In an outage few splits happen, since each follows a timeout.
        if (err instanceof TimedOutError && due.length > 1) return this.#enqueue(await work.split(job));
        throw err;
      }
      const failures = await work.countFailure(job);
      const dead = due.length === 1 && failures >= registration.attempts;
      log[dead ? "error" : "warn"](facts, dead ? "job became a dead letter" : "job failed and will be retried");
      report(dead ? "dead" : "failed");
      // One bad key must not hold back the rest of its batch.
      if (due.length > 1) return this.#enqueue(await work.split(job));
      if (!dead) throw err;
      return ledger.transaction(async (sql) => {
        await deadLetters.add(
          sql,
          due.map(({ key, origin }) => ({ handler: job.handler, key, origin, cause: messageOf(err) })),
        );
        await work.finish(sql, job, due, repeatMs);
      });
    }
    await deadLetters.clear(
      job.handler,
      due.map(({ key }) => key),
    );
    await work.finish(ledger, job, due, repeatMs);
    report("done");
  }

  /** Lets running jobs finish for a few seconds. Whatever is cut short stays due in the ledger. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    const closed = Promise.allSettled([...this.#registrations.values()].map(({ queue }) => queue.close()));
    await pTimeout(closed, { milliseconds: SHUTDOWN_GRACE_MS, message: false });
    this.#stopping.abort();
    await pTimeout(Promise.allSettled([closed, this.#dispatching, ...this.#running]), {
      milliseconds: 1000,
      message: false,
    });
  }
}
