import { writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { Redis } from "ioredis";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { runDoctor } from "../../src/doctor/doctor.ts";
import { judgeVersion } from "../../src/doctor/gms-checks.ts";
import { scratchProperty } from "../../src/doctor/scratch.ts";
import { STEPS } from "../../src/doctor/write-steps.ts";
import { withAdmin } from "../../src/events/kafka.ts";
import { MODES } from "../../src/sandbox/model/modes.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";
import { hasKafka, startKafka } from "../support/services/kafka.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { hasRedis, startRedis } from "../support/services/redis.ts";
import { quiet, scratchFolder, spawnDaemon, vigil } from "../support/vigil.ts";

async function gms(options) {
  const sandbox = await startSandbox({ indexLagMs: 50, ...options });
  onTestFinished(() => sandbox.close());
  return sandbox;
}

async function doctor({ url }, { settings, onCheck, ...options } = {}) {
  const checks = {};
  await runDoctor(
    parseConfig({ datahub: { server: url }, embeddings: { provider: "off" }, ...settings }, scratchFolder()),
    options,
    (check) => {
      checks[check.name] = check;
      onCheck?.(check);
    },
  );
  return checks;
}

const SCRATCH_PROPERTY = "urn:li:structuredProperty:vigil.doctor";

/** What is in DataHub, but for the scratch property if it is soft-deleted. */
const leftIn = (sandbox) =>
  sandbox.urns().filter((urn) => urn !== SCRATCH_PROPERTY || !sandbox.entity(urn).status?.removed);

const failures = (checks) => Object.values(checks).filter(({ status }) => status === "fail");

test("it checks the privilege to write without writing", async () => {
  const sandbox = await gms();
  const checks = await doctor(sandbox);
  expect(failures(checks)).toEqual([]);
  expect(checks["Privilege: write"].status).toBe("ok");
  expect(sandbox.urns()).toEqual([]);
});

test.each([
  ["GET_ENTITY_PRIVILEGE", "Privilege: read", "VIEW_ENTITY_PAGE"],
  ["GET_TIMELINE_PRIVILEGE", "Privilege: Timeline", "GET_TIMELINE_PRIVILEGE"],
  ["GET_TOPIC_EVENTS", "Privilege: events", "GET_METADATA_CHANGE_LOG_EVENTS"],
  ["EDIT_ENTITY", "Privilege: write", "EDIT_ENTITY"],
  ["EDIT_ENTITY_TAGS", "Privilege: write", "EDIT_ENTITY"],
  ["MANAGE_DOCUMENTS", "Privilege: write", "EDIT_ENTITY"],
  ["MANAGE_STRUCTURED_PROPERTIES", "Privilege: write", "EDIT_ENTITY and MANAGE_STRUCTURED_PROPERTIES"],
  ["DELETE_ENTITY", "Privilege: erase", "DELETE_ENTITY"],
])("without %s, it says what to grant and leaves nothing behind", async (denied, name, grant) => {
  const sandbox = await gms({ deny: [denied] });
  const checks = await doctor(sandbox, { writeTest: true });
  expect(failures(checks)[0]).toMatchObject({ name, fix: expect.stringContaining(`grant ${grant}`) });
  expect(leftIn(sandbox)).toEqual([]);
});

test.each([
  ["v1.6.0.15", undefined],
  ["v1.5.0", undefined],
  ["v1.8.0", undefined],
  ["v1.9.0", "warn"],
  ["v1.4.0", "warn"],
  ["v2.5.0", "warn"],
  ["head", "warn"],
  [undefined, "warn"],
])("version %s", (version, status) => expect(judgeVersion(version).status).toBe(status));

test("each warehouse is tried, and no password is shown", async () => {
  const [folder, port] = [scratchFolder(), await getPort({ host: "127.0.0.1" })];
  writeFileSync(join(folder, "empty.db"), "");
  writeFileSync(join(folder, "text.db"), "not a database, ".repeat(100));
  const warehouses = [
    ...["empty", "text", "absent"].map((platform) => ({ platform, url: `sqlite://${folder}/${platform}.db` })),
    { platform: "postgres", url: `postgres://vigil:hunter2@127.0.0.1:${port}/shop` },
  ];
  const down = { postgres: { url: warehouses[3].url }, redis: { url: `redis://:hunter2@127.0.0.1:${port}` } };
  const checks = await doctor(await gms(), { settings: { warehouses, ...down } });
  expect(failures(checks).map(({ name }) => name)).toEqual([
    "Redis",
    "Postgres",
    "Warehouse text",
    "Warehouse absent",
    "Warehouse postgres",
  ]);
  expect(failures(checks).every(({ fix }) => fix)).toBe(true);
  expect(JSON.stringify(checks)).not.toContain("hunter2");
});

test.skipIf(!hasRedis() || !hasPostgres())("it finds an evicting Redis, and a user who cannot migrate", async () => {
  const [sandbox, redis, postgres] = await Promise.all([gms(), startRedis(), startPostgres()]);
  onTestFinished(() => Promise.all([redis.stop(), postgres.stop()]));
  const run = (url) => doctor(sandbox, { settings: { redis: { url: redis.url }, postgres: { url } } });
  expect(await run(postgres.url)).toMatchObject({ Redis: { status: "ok" }, Postgres: { status: "ok" } });
  const [cache, database] = [new Redis(redis.url), new pg.Pool({ connectionString: postgres.url })];
  await cache.config("SET", "maxmemory-policy", "allkeys-lru").finally(() => cache.disconnect());
  await database.query("create role reader login").finally(() => database.end());
  expect(await run(postgres.url.replace("postgres@", "reader@"))).toMatchObject({
    Redis: { status: "warn", fix: expect.stringContaining("noeviction") },
    Postgres: { status: "fail", fix: expect.stringContaining("grant reader CREATE") },
  });
});

describe("the write test", () => {
  const passesEveryStep = (checks) => {
    expect(failures(checks)).toEqual([]);
    expect(STEPS.filter(({ name }) => checks[name].status !== "ok")).toEqual([]);
  };

  test.each(MODES)("passes twice on %s and removes everything", { timeout: 120_000 }, async (mode) => {
    const sandbox = await gms({ mode });
    for (const _ of ["first", "second"]) {
      passesEveryStep(await doctor(sandbox, { writeTest: true }));
      await sandbox.settle();
      expect(leftIn(sandbox)).toEqual([]);
    }
  });

  test("passes on 1.7 where its property was once hard-deleted", async () => {
    const { urn, aspects } = scratchProperty();
    const sandbox = await gms({
      mode: "1.7",
      proposals: [entry(urn, "propertyDefinition", aspects.propertyDefinition)],
    });
    sandbox.delete(urn);
    passesEveryStep(await doctor(sandbox, { writeTest: true }));
  });

  test("removes everything when it fails midway or is interrupted", async () => {
    const [sandbox, interrupt] = [await gms(), new AbortController()];
    const onCheck = ({ name }) => {
      if (name === "Tags") sandbox.denied.add("EDIT_ENTITY");
      if (name === "Change") interrupt.abort();
    };
    const checks = await doctor(sandbox, { writeTest: true, signal: interrupt.signal, onCheck });
    expect(checks).toMatchObject({
      Change: { status: "fail" },
      Lineage: { detail: "interrupted" },
      "Clean-up": { status: "ok" },
      "Clean-up: property": { status: "fail", fix: expect.stringContaining("grant EDIT_ENTITY") },
    });
    expect(sandbox.urns()).toEqual([SCRATCH_PROPERTY]);
  });

  test("names what it could not remove", async () => {
    const [sandbox, interrupt] = [await gms(), new AbortController()];
    const onCheck = ({ name }) => name === "Tables" && sandbox.denied.add("DELETE_ENTITY") && interrupt.abort();
    const checks = await doctor(sandbox, { writeTest: true, signal: interrupt.signal, onCheck });
    expect(sandbox.urns()).toHaveLength(2);
    for (const urn of sandbox.urns()) expect(checks["Clean-up"].detail).toContain(urn);
  });

  test.skipIf(!hasKafka())(
    "passes over Kafka beside a daemon, which is not disturbed",
    { timeout: 240_000 },
    async () => {
      const broker = await startKafka();
      onTestFinished(() => broker.stop());
      const [sandbox, slack] = [await gms({ kafka: broker.brokers }), await receiver()];
      const settings = {
        datahub: { server: sandbox.url },
        kafka: { brokers: broker.brokers },
        notifications: { slack: { url: slack.url } },
        memories: { adopt: [{ subtype: "Vigil write test" }] },
      };
      const daemon = await spawnDaemon(settings);
      onTestFinished(() => daemon.stop());
      const before = sandbox.urns();
      const { code, stdout } = await vigil(["doctor", "--write-test", "--json", "--config", daemon.config]);
      passesEveryStep(Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.name, check])));
      expect(code).toBe(0);
      await quiet(daemon.call);
      expect(await daemon.call("status", {})).toMatchObject({ ready: true, deadLetters: 0 });
      expect((await daemon.call("list", {})).memories).toEqual([]);
      expect([leftIn(sandbox), slack.requests]).toEqual([before, []]);
      const { groups } = await withAdmin(parseConfig(settings), (admin) => admin.listGroups());
      expect(groups.filter(({ groupId }) => groupId.includes("doctor"))).toEqual([]);
    },
  );
});
