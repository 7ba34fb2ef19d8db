import { rm, symlink } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "es-toolkit";
import { Redis } from "ioredis";
import { CURRENT_SCHEMA_ID } from "../../src/sandbox/gms/avro.ts";
import { CHANGE_LOG } from "../stories/history.ts";
import { editAsOtherWriter } from "./other-writer.ts";
import { STORE_FAULTS } from "./store-faults.ts";
import { waitFor } from "./wait-for.ts";
import { warehouseHangs } from "./warehouse-hang.ts";

/** A job's lock lasts 15 seconds, and BullMQ looks for lapsed ones every 10. */
const PAST_THE_LOCK_MS = 26_000;
/** How long a fault waits for a call to hit. Other faults may be keeping the replicas from making any. */
const WAIT_FOR_CALL_MS = 60_000;
const FIVE_MB = 5_000_000;

const toRegistry = ({ kind }) => kind === "registry";
export const toGms = (call) => !toRegistry(call);
const isWrite = ({ kind }) => kind === "write";

export function framed(record, id = CURRENT_SCHEMA_ID) {
  const frame = Buffer.alloc(5);
  frame.writeInt32BE(id, 1);
  return Buffer.concat([frame, CHANGE_LOG.toBuffer(record)]);
}

export const pastRecords = async ({ history }) => (await history()).map(({ record }) => record);

/** Intercepts matching calls, from the first one until `ms` later. Resolves to false if none came. */
async function intercept({ proxy }, ms, match, act, timeoutMs = WAIT_FOR_CALL_MS) {
  const rule = proxy.add(match, act);
  for (let waited = 0; rule.hits === 0 && waited < timeoutMs; waited += 20) await sleep(20);
  if (rule.hits > 0) await sleep(ms);
  rule.remove();
  return rule.hits > 0;
}

const gmsAnswersWith = (status, headers) => (harness, random) =>
  intercept(harness, random.between(300, 1200), toGms, () => [status, '{"error":"injected"}', headers]);

const crashAndRestart = (server) => (harness, random) =>
  harness.exclusively(server, async () => {
    await harness.servers[server].down();
    await sleep(random.between(0, 1000));
    await waitFor(server, harness.servers[server].up);
  });

async function someReplica({ replicas }, random) {
  await waitFor("a replica", () => replicas.running[0].name);
  return random.pick(replicas.running);
}

async function sendBad(harness, which, value, cause) {
  const bad = { cause };
  harness.badRecords.push(bad);
  Object.assign(bad, await harness.topics.send(which, [value]));
}

const badChange = (cause, make) => async (harness, random) =>
  sendBad(harness, "changes", make(random.pick(await pastRecords(harness))), cause);

const BAD_METRICS = [
  ['{"modelUrn":', /not JSON/],
  [{ value: "NaN" }, /value: use a finite number/],
  [{ timestamp: "yesterday" }, /timestamp: use an ISO 8601 time/],
  [{ modelUrn: "urn:li:mlModel:(fare_model" }, /modelUrn: expected a name, or a whole DataHub URN/],
  [{ metric: "ma\0pe" }, /metric: remove the control characters/],
];

function malformedMetric(harness, random) {
  const [flaw, cause] = random.pick(BAD_METRICS);
  const point = { modelUrn: harness.pipelines[0].model, metric: "mape", value: 9, timestamp: new Date().toISOString() };
  return sendBad(harness, "metrics", typeof flaw === "string" ? flaw : JSON.stringify({ ...point, ...flaw }), cause);
}

/** Each takes the harness and a random generator. One that resolves to false found nothing to hit, and is not counted. */
export const LIGHT_FAULTS = {
  "kill-replica": async (harness, random) => harness.replicas.end(await someReplica(harness, random), "SIGKILL"),
  "flush-redis": ({ servers }) =>
    waitFor("a flush", async () => {
      const redis = new Redis(servers.redis.url, { retryStrategy: () => null }).on("error", () => {});
      await redis.flushall().finally(() => redis.disconnect());
    }),
  "restart-redis": crashAndRestart("redis"),
  "restart-postgres": crashAndRestart("postgres"),
  async "registry-away"(harness, random) {
    // A replica asks only for a schema that it has not seen. The record is sound, and must not become a dead letter.
    const away = intercept(harness, 1500, toRegistry, () => [503, ""], 15_000);
    await harness.topics.send("changes", [framed(random.pick(await pastRecords(harness)), 18)]);
    return away;
  },
  "warehouse-away": ({ exclusively, warehouseLink }, random) =>
    exclusively("warehouse", async () => {
      await rm(warehouseLink.path);
      await sleep(random.between(3000, 11_000));
      await symlink(warehouseLink.target, warehouseLink.path);
    }),
  "warehouse-hangs": warehouseHangs,
  // The call outlasts its caller's timeout, and then takes effect after all.
  "gms-hangs": (harness) => intercept(harness, 1000, toGms, ({ forward }) => sleep(4000).then(forward)),
  "gms-429": gmsAnswersWith(429, { "retry-after": "1" }),
  "gms-500": gmsAnswersWith(500),
  "gms-401": gmsAnswersWith(401),
  "gms-commits-then-500": (harness) =>
    intercept(harness, 800, isWrite, ({ forward }) => forward().then(() => [500, '{"message":"injected"}'])),
  "gms-commits-then-drops": (harness) =>
    intercept(harness, 800, isWrite, ({ forward }) => forward().then(() => undefined)),
  async "duplicate-events"(harness) {
    const latest = (await pastRecords(harness)).slice(-100).map((record) => framed(record));
    await harness.topics.send("changes", [...latest, ...latest]);
  },
  async "reorder-events"(harness, random) {
    const some = random.shuffled(await pastRecords(harness)).slice(0, 200);
    await harness.topics.send(
      "changes",
      some.map((record) => framed(record)),
    );
  },
  "truncated-avro": badChange(/truncated Avro/, (record) => framed(record).subarray(0, 30)),
  "unknown-schema-id": badChange(/no schema with id 9999/, (record) => framed(record, 9999)),
  tombstone: badChange(/tombstone/, () => null),
  "5mb-garbage": badChange(/not Confluent-framed Avro/, () => Buffer.alloc(FIVE_MB, "x")),
  async "5mb-change"(harness, random) {
    const value = Buffer.from(JSON.stringify({ description: "x".repeat(FIVE_MB) }));
    const record = { ...random.pick(await pastRecords(harness)), aspect: { value, contentType: "application/json" } };
    await harness.topics.send("changes", [framed(record)]);
  },
  "5mb-metric": (harness) => sendBad(harness, "metrics", Buffer.alloc(FIVE_MB, " "), /at most 65536 bytes/),
  "malformed-metric": malformedMetric,
  async "foreign-edits"({ gms, catalog, pipelines }, random) {
    const urns = [...catalog.memories.map(({ urn }) => urn), ...pipelines.map(({ tables }) => tables.staging_trips)];
    for (const _ of range(40)) await sleep(50).then(() => editAsOtherWriter(gms, random.pick(urns.filter(gms.entity))));
  },
  // The other writer gets in between Vigil's read and its write, once for each entity.
  "foreign-edit-races"(harness) {
    const raced = new Set();
    return intercept(harness, 1500, isWrite, ({ body, forward }) => {
      for (const { entityUrn: urn, aspectName } of JSON.parse(body).proposals) {
        const shared = ["globalTags", "structuredProperties"].includes(aspectName) && harness.gms.entity(urn);
        if (shared && !raced.has(urn) && raced.add(urn)) editAsOtherWriter(harness.gms, urn);
      }
      return forward();
    });
  },
};

/** These stop everything for seconds. A run has only some of them, or it would test little but catching up. */
export const HEAVY_FAULTS = {
  "restart-kafka": crashAndRestart("kafka"),
  "add-and-remove-replica": (harness, random) =>
    harness.exclusively("replicas", async () => {
      harness.replicas.wanted++;
      await sleep(5000);
      const replica = await someReplica(harness, random);
      harness.replicas.wanted--;
      await harness.replicas.end(replica, "SIGTERM");
    }),
  // A replica is frozen with a write in flight, which reaches GMS only when the replica resumes.
  "freeze-past-lock": ({ proxy, replicas, exclusively }) =>
    exclusively("freezing", async () => {
      const senderOf = (call) => replicas.running.find(({ name }) => name === call.replica);
      let thawed: Promise<void>;
      const rule = proxy.add(
        (call) => isWrite(call) && call.body.includes("vigil-memory-") && senderOf(call),
        (call) => {
          rule.remove();
          thawed = replicas.freeze(senderOf(call), PAST_THE_LOCK_MS);
          return thawed.then(call.forward);
        },
      );
      await waitFor("a write", () => thawed.then(), WAIT_FOR_CALL_MS).catch(rule.remove);
      return rule.hits > 0;
    }),
  "replay-from-start": ({ replicas, topics, exclusively }) =>
    exclusively("replicas", async () => {
      const { wanted } = replicas;
      replicas.wanted = 0;
      await Promise.all(replicas.active.map((replica) => replicas.end(replica, "SIGTERM")));
      await topics.rewind();
      replicas.wanted = wanted;
    }),
  // With the ledger away, the replicas fall behind but stay up, so no start-up sweep hides the loss.
  "fall-out-of-retention": ({ servers, topics, exclusively, catalog, quietTable, gms }) =>
    exclusively("postgres", async () => {
      await servers.postgres.down();
      await sleep(2000);
      catalog.change(quietTable, "deprecate");
      await gms.settle();
      const lost = await topics.expire();
      await waitFor("Postgres", servers.postgres.up);
      return lost > 0;
    }),
  // The replicas die holding records that they have read and could not yet store.
  "kill-all-while-ledger-down": (harness, random) =>
    harness.exclusively("postgres", async () => {
      await waitFor("replicas", () => harness.replicas.running[1].name);
      await harness.servers.postgres.down();
      for (const _ of range(3)) await malformedMetric(harness, random);
      await sleep(1000);
      await Promise.all(harness.replicas.active.map((replica) => harness.replicas.end(replica, "SIGKILL")));
      await waitFor("Postgres", harness.servers.postgres.up);
    }),
};

/** The index's lag is fixed when the sandbox starts, so it lasts the whole run. */
export const INDEX_LAG = "index-lag";
export const FAULT_NAMES = [...Object.keys({ ...LIGHT_FAULTS, ...HEAVY_FAULTS, ...STORE_FAULTS }), INDEX_LAG];

/** What to inject and when, as shares of the stream. With no `names`: every light and store fault, and some others. */
export function planFaults(random, names) {
  const [light, others] = [Object.keys(LIGHT_FAULTS), [...Object.keys(HEAVY_FAULTS), INDEX_LAG]];
  const chosen = names ?? [
    ...light,
    ...range(4).map(() => random.pick(light)),
    ...random.shuffled(others).slice(0, 3),
    ...Object.keys(STORE_FAULTS),
  ];
  // A killed replica's jobs wait out their locks, so whatever kills or freezes comes early enough not to prolong the run.
  const latestOf = (name) =>
    name === "freeze-past-lock" ? 0.15 : name in HEAVY_FAULTS || /kill|backup/.test(name) ? 0.6 : 0.9;
  return chosen.map((name) => ({
    name,
    at: random.between(0, latestOf(name)),
    inject: LIGHT_FAULTS[name] ?? HEAVY_FAULTS[name] ?? STORE_FAULTS[name] ?? (() => {}),
  }));
}
