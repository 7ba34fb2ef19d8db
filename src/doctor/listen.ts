import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import type { Intake, Source } from "../events/event.ts";
import { startPollSource } from "../events/poll.ts";
import { Progress } from "../events/progress.ts";

/** Uses a consumer group of its own, so that it takes no partition from a daemon and moves none of its offsets. */
async function overKafka(config: Config, id: string, intake: Intake, log: Logger): Promise<Source> {
  const [{ changeLogDecoder }, { settingsOf, withAdmin }, { keepConsuming }, { Registry }] = await Promise.all([
    import("../events/kafka/change-log.ts"),
    import("../events/kafka/client.ts"),
    import("../events/kafka/consumer.ts"),
    import("../events/kafka/registry.ts"),
  ]);
  const { topics, group_id } = settingsOf(config);
  const [groupId, progress, stopping] = [`${group_id}-doctor-${id}`, new Progress(log), new AbortController()];
  const decode = changeLogDecoder(new Registry(config), intake);
  const subscription = { topic: topics.changes, groupId, startAt: "end" as const, decode, progress, intake };
  const consuming = keepConsuming(config, subscription, stopping.signal);
  return {
    health: () => progress.health("kafka"),
    async stop() {
      stopping.abort();
      await consuming;
      // Where Vigil may not delete groups, Kafka drops the empty one by itself.
      await withAdmin(config, (admin) => admin.deleteGroups([groupId])).catch(() => {});
    },
  };
}

/** Follows the change log from its end, through the configured source, and leaves no position behind. */
export function listen(config: Config, datahub: DataHub, id: string, intake: Intake, log: Logger): Promise<Source> {
  if (config.kafka) return overKafka(config, id, intake, log);
  return startPollSource(datahub, intake, { load: async () => undefined, save: async () => {} }, log);
}
