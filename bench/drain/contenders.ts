import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import getPort from "get-port";
import { PYTHON, PYTHON_ENV } from "../../test/support/python.ts";
import { startPostgres } from "../../test/support/services/postgres.ts";
import { startRedis } from "../../test/support/services/redis.ts";
import { TOPIC, WATCHED_ASPECTS, type Workload } from "./topic.ts";

/** What a contender runs against. */
export interface Arena {
  workload: Workload;
  brokers: string[];
  /** The sandbox, which serves the schema registry. */
  gms: string;
  /** Its own consumer group, already at the topic's start. Its commits are what is timed. */
  group: string;
  dir: string;
  /** The watched URNs, one a line. */
  urnFile: string;
}

export interface Entry {
  command: string[];
  env?: NodeJS.ProcessEnv;
  /** Stops any servers that the contender started for itself. */
  close?(): Promise<unknown>;
}

export type Contender = (arena: Arena) => Promise<Entry>;

const HERE = dirname(fileURLToPath(import.meta.url));

async function configFile({ dir, group }: Arena, settings: object): Promise<string> {
  const file = join(dir, `${group}.yml`);
  await writeFile(file, JSON.stringify(settings));
  return file;
}

export const CONTENDERS: Record<string, Contender> = {
  async kafkajs({ brokers, group }) {
    return { command: [process.execPath, join(HERE, "bare-kafkajs.mjs"), `${brokers[0]}`, TOPIC, group] };
  },

  async "datahub-actions"(arena) {
    const connection = { bootstrap: arena.brokers.join(), schema_registry_url: `${arena.gms}/schema-registry/api/` };
    const source = {
      connection,
      topic_routes: { mcl: TOPIC },
      async_commit_enabled: true,
      // Commits are made by a background thread. They are frequent only so that the end is seen promptly.
      async_commit_interval: 100,
      enable_mcl_pre_deserialization_filter: true,
    };
    const filter = { MetadataChangeLogEvent_v1: { event: [{ aspectName: WATCHED_ASPECTS }] } };
    const file = await configFile(arena, {
      name: arena.group,
      source: { type: "kafka", config: source },
      filters: [{ type: "event_type", config: { filter } }],
      action: { type: "lookup_action:LookupAction", config: { urn_file: arena.urnFile } },
      options: { retry_count: 0, failure_mode: "THROW", failed_events_dir: arena.dir },
    });
    const command = [join(dirname(PYTHON), "datahub-actions"), "actions", "-c", file];
    return { command, env: { ...PYTHON_ENV, PYTHONPATH: HERE } };
  },

  async "vigil-source"(arena) {
    const kafka = { brokers: arena.brokers, group_id: arena.group };
    const file = await configFile(arena, { datahub: { server: arena.gms }, kafka });
    return { command: [process.execPath, join(HERE, "source-only.mjs"), file, arena.urnFile, WATCHED_ASPECTS.join()] };
  },

  /** The whole daemon. Its ledger holds no memories, so it looks every URN up and finds none. */
  async "vigil-empty-ledger"(arena) {
    const [postgres, redis] = await Promise.all([startPostgres({ fsync: true }), startRedis()]);
    const file = await configFile(arena, {
      datahub: { server: arena.gms },
      kafka: { brokers: arena.brokers, group_id: arena.group },
      postgres: { url: postgres.url },
      redis: { url: redis.url },
      http: { port: await getPort() },
    });
    return {
      command: [process.execPath, join(HERE, "../../dist/src/cli/main.js"), "run", "--config", file],
      close: () => Promise.all([postgres.stop(), redis.stop()]),
    };
  },
};
