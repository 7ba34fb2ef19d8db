import pTimeout from "p-timeout";
import { BUILT_IN_HANDLERS } from "../../handlers/index.ts";
import { digest } from "../base/digest.ts";
import { createLogger, type Logger } from "../base/log.ts";
import { daemonUrl } from "../config/daemon-url.ts";
import type { Config } from "../config/schema.ts";
import { DataHub } from "../datahub/client.ts";
import type { Intake, Source } from "../events/event.ts";
import { Installation } from "../installation/installation.ts";
import type { Handler } from "../jobs/handler.ts";
import { createIntake } from "../jobs/intake.ts";
import { openQueues } from "../jobs/queues.ts";
import { Router } from "../jobs/routing.ts";
import { Runner, runSchedules } from "../jobs/runner.ts";
import { openLedger } from "../ledger/ledger.ts";
import { positionOf } from "../ledger/positions.ts";
import { SemanticSearch } from "../memory/recall/embedding/semantic-search.ts";
import { checkBinding } from "../server/access.ts";
import { listen } from "../server/http.ts";
import { checkPort } from "../server/port.ts";
import { type Context, createContext } from "./context.ts";
import { livenessProblems, type Parts, readinessProblems } from "./health.ts";
import { operationsOf } from "./operations.ts";
import { createPriorities } from "./priorities.ts";
import { createPrometheus } from "./prometheus.ts";
import { type Status, statusOf } from "./status.ts";

/** How long any one part may take to close. What it leaves undone is in the ledger. */
const CLOSE_TIMEOUT_MS = 7000;

export interface DaemonOptions {
  dryRun?: boolean;
  /** Users' own handlers. */
  handlers?: Handler<Context>[];
  log?: Logger;
}

export interface Daemon {
  url: string;
  context: Context;
  /** Resolves if its embedded ledger turns out to be damaged. The next daemon starts with a new one. */
  damaged: Promise<void>;
  /** Rejects if another installation has taken this DataHub, and this one must stop. */
  evicted: Promise<never>;
  stop(): Promise<void>;
}

/** In shadow mode the daemon shares no ledger, queue or consumer group, so it can run beside a real one. */
function shadowOf(config: Config): Config {
  const kafka = config.kafka && { ...config.kafka, group_id: `${config.kafka.group_id}-shadow` };
  return { ...config, postgres: undefined, redis: undefined, kafka };
}

async function startSource({ config, datahub, ledger, log }: Context, intake: Intake): Promise<Source> {
  if (config.kafka)
    return (await import("../events/kafka.ts")).startKafkaSource({ ...config, kafka: config.kafka }, intake, log);
  const position = positionOf(ledger, `poll ${digest(config.datahub.server)}`);
  return (await import("../events/poll.ts")).startPollSource(datahub, intake, position, log);
}

/** Finds the most common mistakes in the settings before anything slow is opened. */
async function preflight(config: Config): Promise<void> {
  checkBinding(config.http);
  const datahub = new DataHub(config);
  await datahub.transport.checkCredentials().finally(() => datahub.close());
  await checkPort(config.http);
}

/** Resolves once the daemon is consuming. If it cannot start, it closes what it had opened and throws the cause. */
export async function startDaemon(
  given: Config,
  { dryRun = false, handlers: userHandlers = [], log = createLogger(given.log_level) }: DaemonOptions = {},
): Promise<Daemon> {
  const config = dryRun ? shadowOf(given) : given;
  const handlers = [...BUILT_IN_HANDLERS, ...userHandlers];
  const parts: Parts = {};
  const closers: (() => Promise<unknown>)[] = [];
  const stop = async (): Promise<void> => {
    parts.source = undefined;
    for (const close of closers.splice(0).reverse()) {
      await pTimeout(close(), { milliseconds: CLOSE_TIMEOUT_MS }).catch((err: unknown) =>
        log.warn({ err }, "a part did not close cleanly"),
      );
    }
  };

  try {
    await preflight(config);
    const ledger = await openLedger({ postgres: config.postgres, data_dir: dryRun ? undefined : config.data_dir }, log);
    closers.push(() => ledger.close());
    const semantic = config.embeddings.provider === "off" ? undefined : new SemanticSearch({ config, log, ledger });
    closers.push(async () => semantic?.close());
    const { context, close } = createContext({ config, log, dryRun, ledger }, semantic);
    closers.push(close);
    const installation = new Installation(context, {
      catchUp: (signal) => context.outbox.records.catchUp(signal).then(() => context.incidents.catchUp(signal)),
      sweep: () => runSchedules(context, handlers),
    });
    closers.push(() => installation.stop());
    if (!dryRun) await installation.start();
    await context.outbox.defineVocabulary();
    const queues = await openQueues(config, ledger, log);
    closers.push(queues.close);

    const prometheus = createPrometheus();
    const priorities = createPriorities(parts);
    const router = new Router(BUILT_IN_HANDLERS, userHandlers);
    const intake = priorities.over(createIntake(context, router, () => runSchedules(context, handlers)));
    const status = (check = false): Promise<Status> =>
      statusOf(
        context,
        parts,
        handlers.map(({ name }) => name),
        check,
      );
    const server = await listen(config, log, {
      api: operationsOf(context, status),
      intake,
      resolveModel: (name) => context.modelNames.urnOf(name),
      liveness: () => livenessProblems(context, parts),
      readiness: () => readinessProblems(context, parts),
      metrics: async () => prometheus.render(await status()),
    });
    // The server, the source and the runner stop together, because a request or a job that is cut short loses nothing.
    const stoppers: (() => Promise<unknown>)[] = [() => server.close()];
    closers.push(() => Promise.all(stoppers.map((each) => each())));
    const source = await startSource(context, intake);
    stoppers.push(() => source.stop());
    // The sweep comes after the source has its position, so that no change falls between the two.
    await runSchedules(context, handlers);
    const runner = new Runner(context, handlers, queues, {
      priorities,
      onJobEnd: prometheus.countJob,
      onClockStep: (sql, stepMs) => context.notices.rewind(sql, stepMs),
    });
    stoppers.push(() => runner.stop());
    Object.assign(parts, { source, runner, queues });

    const url = daemonUrl(config.http);
    const stores = { ledger: config.postgres ? "postgres" : "embedded", queues: config.redis ? "redis" : "ledger" };
    log.info({ url, gms: config.datahub.server, events: source.health().kind, ...stores, dryRun }, "Vigil is running");
    return { url, context, damaged: ledger.pool.damaged ?? new Promise(() => {}), evicted: installation.evicted, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
