import { InputError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Intake, Source, SourceHealth } from "./event.ts";
import { changeLogDecoder } from "./kafka/change-log.ts";
import { checkKafka, type KafkaConfig, settingsOf, withAdmin } from "./kafka/client.ts";
import { keepConsuming, type Subscription } from "./kafka/consumer.ts";
import type { Decode } from "./kafka/record.ts";
import { Registry } from "./kafka/registry.ts";
import { isBatch, readMetricBatch, readMetricPoint } from "./metrics.ts";
import { Progress, sleepUnlessAborted } from "./progress.ts";

export { checkKafka, type KafkaConfig, openKafka, withAdmin } from "./kafka/client.ts";
export { checkRegistry } from "./kafka/registry.ts";

const TOPIC_SEARCH_MS = 10_000;

const decodeMetric: Decode = (record, batch) => {
  if (!record.value) throw new InputError("the record is a tombstone");
  const headers = record.headers();
  if (isBatch(headers)) {
    const { metrics, unreadable } = readMetricBatch(record.value, record.origin);
    batch.metrics.push(...metrics);
    batch.unreadable.push(...unreadable);
  } else batch.metrics.push(readMetricPoint(record.value, headers));
  return undefined;
};

/** Creates the topic with the broker's defaults. Where that is not allowed, waits until someone else has. */
async function awaitTopic(config: KafkaConfig, topic: string, log: Logger, signal: AbortSignal): Promise<void> {
  await withAdmin(config, (admin) => admin.createTopics({ topics: [{ topic }], waitForLeaders: false })).catch((err) =>
    log.info({ topic, err }, "the metric topic is missing and could not be created; it is read once it exists"),
  );
  const exists = (): Promise<boolean> =>
    withAdmin(config, async (admin) => (await admin.listTopics()).includes(topic)).catch(() => false);
  for (let wait = 200; !signal.aborted && !(await exists()); wait = Math.min(wait * 2, TOPIC_SEARCH_MS)) {
    await sleepUnlessAborted(wait, signal);
  }
}

/**
 * Checks the brokers, the change-log topic and the registry, throwing one line if any is wrong. It then resolves and
 * joins in the background: `health().ready` says when. From then on every failure is retried.
 */
export async function startKafkaSource(config: KafkaConfig, intake: Intake, log: Logger): Promise<Source> {
  const { topics, group_id } = settingsOf(config);
  const registry = new Registry(config);
  const [{ hasMetricTopic }] = await Promise.all([checkKafka(config), registry.check()]);

  const changes: Subscription = {
    topic: topics.changes,
    groupId: group_id,
    startAt: "end",
    decode: changeLogDecoder(registry, intake),
    progress: new Progress(log.child({ topic: topics.changes })),
    intake,
  };
  // A group and connections of their own keep metric points from waiting behind the change log.
  const metrics: Subscription = {
    topic: topics.metrics,
    groupId: `${group_id}-metrics`,
    startAt: "start",
    decode: decodeMetric,
    keepsSamples: true,
    progress: new Progress(log.child({ topic: topics.metrics })),
    intake: {
      accept: (batch) => intake.accept(batch),
      // A lost metric point cannot be recovered by checking anything again, so it is only logged.
      missedEvents: async () => log.warn({ topic: topics.metrics }, "metric points fell out of retention unread"),
    },
  };

  const stopping = new AbortController();
  const { signal } = stopping;
  const metricTopic = hasMetricTopic ? Promise.resolve() : awaitTopic(config, topics.metrics, log, signal);
  const running = [
    keepConsuming(config, changes, signal),
    metricTopic.then(() => keepConsuming(config, metrics, signal)),
  ];

  return {
    health(): SourceHealth {
      const health = changes.progress.health("kafka");
      const { consumed, lag, failures } = metrics.progress;
      return {
        ...health,
        consumed: health.consumed + consumed,
        lag: health.lag === null ? null : health.lag + (lag ?? 0),
        problem:
          health.problem ?? (failures > 0 ? `${topics.metrics}: ${metrics.progress.health("kafka").problem}` : null),
      };
    },
    async stop() {
      stopping.abort();
      await Promise.all(running);
    },
  };
}
