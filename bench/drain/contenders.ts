import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { PYTHON, PYTHON_ENV } from "../../test/support/python.ts";
import { VIGIL } from "../../test/support/vigil.ts";
import { WATCHED_ASPECTS, type Workload } from "./topic.ts";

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
  /** For a daemon whose ledger holds the memories. */
  settings: object;
}

export interface Entry {
  command: string[];
  env?: NodeJS.ProcessEnv;
}

export type Contender = (arena: Arena) => Promise<Entry>;

const HERE = dirname(fileURLToPath(import.meta.url));

async function configFile({ dir, group }: Arena, settings: object): Promise<string> {
  const file = join(dir, `${group}.yml`);
  await writeFile(file, JSON.stringify(settings));
  return file;
}

export const CONTENDERS: Record<string, Contender> = {
  /** The whole daemon, its jobs included. It comes first, because it must be running before the backlog appears. */
  async vigil(arena) {
    const kafka = { brokers: arena.brokers, group_id: arena.group, topics: { changes: arena.workload.topic } };
    const file = await configFile(arena, { ...arena.settings, kafka });
    return {
      command: [process.execPath, ...(process.env.BENCH_NODE_ARGS?.split(" ") ?? []), VIGIL, "run", "--config", file],
    };
  },

  async kafkajs({ brokers, group, workload }) {
    return { command: [process.execPath, join(HERE, "bare-kafkajs.mjs"), `${brokers[0]}`, workload.topic, group] };
  },

  async "datahub-actions"(arena) {
    const connection = { bootstrap: arena.brokers.join(), schema_registry_url: `${arena.gms}/schema-registry/api/` };
    const source = {
      connection,
      topic_routes: { mcl: arena.workload.topic },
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
};
