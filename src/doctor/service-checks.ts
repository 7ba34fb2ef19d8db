import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Cluster } from "ioredis";
import { createLogger } from "../base/log.ts";
import { listOf, plural } from "../base/text.ts";
import { localUrl } from "../config/daemon-url.ts";
import type { Config } from "../config/schema.ts";
import { loadHandlers } from "../daemon/user-handlers.ts";
import { addressOf, connectRedis, infoOf, shardInfosOf } from "../jobs/redis.ts";
import { connectPostgres } from "../ledger/postgres.ts";
import { checkBinding } from "../server/access.ts";
import { pingWarehouse } from "../warehouse/warehouses.ts";
import { type Check, type CheckResult, check, skipped } from "./check.ts";

/** BullMQ refuses anything older. */
const OLDEST_REDIS = 5;
/** BullMQ's Postgres backend and gen_random_uuid both need this version. */
const OLDEST_POSTGRES = 13;

async function checkTopics(config: Config): Promise<CheckResult> {
  const { hasMetricTopic } = await (await import("../events/kafka.ts")).checkKafka(config);
  const { brokers, topics } = config.kafka as NonNullable<Config["kafka"]>;
  if (hasMetricTopic) return `${brokers} has ${topics.changes} and ${topics.metrics}`;
  return {
    status: "warn",
    detail: `${brokers} has ${topics.changes}, but not ${topics.metrics}`,
    fix: "Vigil creates it at start if it may; otherwise create it, or set kafka.topics.metrics",
  };
}

async function checkRedis(settings: NonNullable<Config["redis"]>): Promise<CheckResult> {
  const client = await connectRedis(settings);
  const asked = client instanceof Cluster ? shardInfosOf(client) : Promise.all([infoOf(client)]);
  const infos = await asked.finally(() => client.disconnect());
  const info = infos.find(({ maxmemory_policy }) => maxmemory_policy !== "noeviction") ?? infos[0] ?? {};
  const { redis_version: version = "", maxmemory_policy: policy = "an unknown eviction policy" } = info;
  const cluster = client instanceof Cluster ? `, a cluster of ${plural(infos.length, "shard")}` : "";
  const detail = `${addressOf(settings)}${cluster}, version ${version}, ${policy}`;
  if (Number.parseInt(version, 10) < OLDEST_REDIS)
    return { status: "fail", detail, fix: `use Redis ${OLDEST_REDIS} or newer` };
  if (info.role === "slave")
    return { status: "fail", detail: `${detail}, a replica`, fix: "set redis.url to the primary" };
  if (policy === "noeviction") return detail;
  const fix = "set maxmemory-policy to noeviction: evicted jobs come back from the ledger, but late";
  return { status: "warn", detail, fix };
}

async function checkPostgres(url: string): Promise<CheckResult> {
  const pool = await connectPostgres(url);
  const { rows } = await pool
    .query<{ version: number; user: string; database: string; standby: boolean; allowed: boolean }>(
      `select current_setting('server_version_num')::int / 10000 as version, current_user as user,
         current_database() as database, current_setting('transaction_read_only')::bool as standby,
         has_database_privilege(current_database(), 'create')
           and coalesce(has_schema_privilege(to_regnamespace('vigil'), 'create'), true) as allowed`,
    )
    .finally(() => pool.end());
  const { version, user, database, standby, allowed } = rows[0] as (typeof rows)[number];
  const detail = `${new URL(url).host}/${database}, version ${version}${pool.kind === "pooler" ? ", through a pooler" : ""}`;
  if (version < OLDEST_POSTGRES) return { status: "fail", detail, fix: `use Postgres ${OLDEST_POSTGRES} or newer` };
  if (standby) return { status: "fail", detail: `${detail}, is read-only`, fix: "set postgres.url to the primary" };
  if (allowed) return detail;
  const fix = `grant ${user} CREATE on database ${database}, and on its schema vigil if that exists`;
  return { status: "fail", detail: `${user} may not create Vigil's tables in ${detail}`, fix };
}

async function checkEmbeddedLedger(folder: string): Promise<CheckResult> {
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  if (!statSync(existing).isDirectory()) throw new Error(`${existing} is not a folder`);
  accessSync(existing, constants.W_OK);
  const detail = `embedded, in ${folder}`;
  if (existing !== folder) return detail;
  const files = new (await import("../ledger/embedded/folder.ts")).LedgerFolder(folder);
  const shortage = files.shortage();
  if (shortage) return { status: "fail", detail: shortage, fix: "free some space, and Vigil carries on by itself" };
  const damage = await files.findDamage();
  if (damage) {
    const fix =
      "start Vigil, which sets it aside and rebuilds it from DataHub, or restore a backup to keep its history";
    return { status: "fail", detail: `the ledger in ${folder} is damaged: ${damage}`, fix };
  }
  const copies = files.damagedCopies();
  if (copies.length === 0) return detail;
  const fix = `delete ${listOf(copies)} from that folder, unless you want to recover history from it`;
  return { status: "warn", detail: `${detail}, replaced after it was damaged`, fix };
}

/** Checks every service other than GMS. It creates and migrates nothing, so it is safe beside a running daemon. */
export function checkServices(config: Config): (Check | Promise<Check>)[] {
  const { redis, postgres } = config;
  return [
    ...(config.kafka
      ? [
          check("Kafka", "check the kafka settings", () => checkTopics(config)),
          check("Schema registry", "check that it is up, and kafka.schema_registry.url", async () =>
            (await import("../events/kafka.ts")).checkRegistry(config),
          ),
        ]
      : [skipped("Kafka", "not configured, so events come from GMS's poll API")]),
    redis
      ? check("Redis", "check that it is up, and the address and password in redis.url", () => checkRedis(redis))
      : skipped("Redis", "not configured, so the ledger holds the queues"),
    postgres
      ? check("Postgres", "check that it is up, and the address, user and database in postgres.url", () =>
          checkPostgres(postgres.url),
        )
      : check("Ledger", "set data_dir to a folder that Vigil may write to", () => checkEmbeddedLedger(config.data_dir)),
    ...config.warehouses.map((settings, at) =>
      check(
        `Warehouse ${settings.platform_instance ?? settings.platform}`,
        `check warehouses[${at}].url, and that its server or file is there`,
        async () => `${await pingWarehouse(settings, config.base_dir)} answers queries`,
      ),
    ),
    ...(config.warehouses.length > 0 ? [] : [skipped("Warehouses", "none configured, so no table can be probed")]),
    check("HTTP", "check the http settings", async () => {
      checkBinding(config.http);
      return `${localUrl(config.http)}, ${config.http.token ? "with a token" : "for this machine only"}`;
    }),
    ...(config.handlers.length === 0
      ? []
      : [
          check("Handlers", "fix the file, or remove it from the handlers setting", async () =>
            (await loadHandlers(config, createLogger("silent"))).map(({ name }) => name).join(", "),
          ),
        ]),
  ];
}
