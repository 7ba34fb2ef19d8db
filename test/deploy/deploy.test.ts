import { readFileSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { loadConfig } from "../../src/config/load.ts";
import { createPrometheus } from "../../src/daemon/prometheus.ts";
import { VOCABULARY } from "../../src/datahub/vocabulary.ts";
import { newScratch } from "../../src/doctor/scratch.ts";
import { AUDIT_PREFIX } from "../../src/memory/audits.ts";
import { hasPython, runPython } from "../support/python.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";

const read = (path) => readFileSync(path, "utf8");
const SECRET = "0123456789abcdef";

test.each(["deploy/alerts.yml", "docs/operations.md"])("%s names only metrics that exist", async (path) => {
  const { text } = await createPrometheus().render({ ready: true, queues: [] });
  const named = read(path).match(/\bvigil_\w+/g);
  expect(named.length).toBeGreaterThan(3);
  expect(named.filter((name) => !text.includes(`# TYPE ${name} `))).toEqual([]);
});

test("the compose file's environment is a production configuration", () => {
  const { environment } = parse(read("docker-compose.yml")).services.vigil;
  const interpolated = Object.entries(environment).map(([name, value]) => [
    name,
    value.replace(/\$\{\w+:?([-?])(.*?)\}/g, (_, kind, fallback) => (kind === "?" ? SECRET : fallback)),
  ]);
  expect(loadConfig(undefined, Object.fromEntries(interpolated))).toMatchObject({
    datahub: { server: "http://datahub-gms:8080" },
    kafka: { brokers: ["broker:29092"] },
    postgres: { url: `postgres://vigil:${SECRET}@vigil-postgres/vigil` },
    redis: { url: "redis://vigil-redis:6379" },
    http: { token: SECRET },
  });
});

test("the Kubernetes config loads, on the port that the pods expose", () => {
  const secret = {
    DATAHUB_GMS_TOKEN: SECRET,
    VIGIL_HTTP_TOKEN: SECRET,
    VIGIL_POSTGRES_URL: "postgres://ledger.test/vigil",
    VIGIL_REDIS_URL: "redis://queues.test",
  };
  const [container] = parse(read("deploy/kubernetes/deployment.yaml")).spec.template.spec.containers;
  expect(loadConfig("deploy/kubernetes/vigil.yml", secret).http.port).toBe(container.ports[0].containerPort);
});

test("the policy covers Vigil's own URNs, and its scratch entities alone for deletion", () => {
  const covers = (name) => {
    const policy = JSON.parse(read("deploy/datahub-policy.json")).find(({ entityUrn }) => entityUrn.endsWith(name));
    return (urn) => policy.aspect.json.resources.filter.criteria[0].values.some((prefix) => urn.startsWith(prefix));
  };
  const own = [AUDIT_PREFIX, ...VOCABULARY.map(({ urn }) => urn)];
  expect(own.filter(covers("own"))).toEqual(own);
  expect(own.filter(covers("doctor"))).toEqual([]);
  expect(Object.values(newScratch("").entities).filter(({ urn }) => !covers("doctor")(urn))).toEqual([]);
});

test.skipIf(!hasPython("datahub"))("DataHub's own reader accepts the policy file", async () => {
  const script = `from datahub.ingestion.source.file import read_metadata_file
import pathlib
print([each.validate() for each in read_metadata_file(pathlib.Path("deploy/datahub-policy.json"))].count(True))`;
  expect(Number(await runPython(["-c", script]))).toBe(8);
});

test.skipIf(!hasPostgres())("the Postgres grants allow reading, also of rebuilt tables, and no writing", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const run = (user, database, sql) => {
    const pool = new pg.Pool({ connectionString: server.url.replace(/postgres@(.*)\/.*/, `${user}@$1/${database}`) });
    return pool.query(sql).finally(() => pool.end());
  };
  const [, grants] = /```sql\n(.*?)```/s.exec(read("deploy/warehouse-grants.md"));
  await run("postgres", "postgres", "create database analytics");
  await run("postgres", "analytics", `create schema marts; ${grants}; create table marts.trips as select 1 as id`);
  expect((await run("vigil", "analytics", "select id from marts.trips")).rows).toEqual([{ id: 1 }]);
  await expect(run("vigil", "analytics", "begin read write; delete from marts.trips")).rejects.toThrow(
    "permission denied",
  );
});
