import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { range } from "es-toolkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { PostgresPool } from "../../src/database/postgres.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { connect } from "../../src/warehouse/engines/postgres.ts";
import { type Certificates, KEY_PASSWORD, makeCertificates } from "../support/certificates.ts";
import { hasPostgres, type PostgresServer, startPostgres } from "../support/services/postgres.ts";
import { quiet, spawnDaemon } from "../support/vigil.ts";

const ENCRYPTION = "select case when ssl then 'TLS' else 'plain' end from pg_stat_ssl where pid = pg_backend_pid()";

const HBA = [
  "hostssl all certified 127.0.0.1/32 cert",
  "hostssl all tls_only 127.0.0.1/32 scram-sha-256",
  "hostnossl all plain_only 127.0.0.1/32 trust",
  "host all postgres 127.0.0.1/32 trust",
];

async function asVigil(url: string): Promise<unknown> {
  const attempt = async (): Promise<unknown> => {
    const [settings] = parseConfig({ warehouses: [{ platform: "postgres", url }] }).warehouses;
    const engine = await connect(settings, "/");
    return (await engine.query(ENCRYPTION).finally(() => engine.close()))[0]?.[0];
  };
  return attempt().catch(() => "refused");
}

function asPsql(url: string): Promise<string> {
  return promisify(execFile)("psql", ["-XwAtc", ENCRYPTION, url]).then(
    ({ stdout }) => stdout.trim(),
    (error) => (error.code === "ENOENT" ? Promise.reject(error) : "refused"),
  );
}

describe.skipIf(!hasPostgres())("Postgres URLs", () => {
  let certificates: Certificates;
  let servers: Record<string, PostgresServer>;
  beforeAll(async () => {
    certificates = makeCertificates();
    const [secure, bare] = await Promise.all([startPostgres({ tls: { certificates, hba: HBA } }), startPostgres()]);
    servers = { secure, bare };
    const pool = new PostgresPool(secure.url);
    const users = ["certified", "tls_only", "plain_only"];
    await pool.query(users.map((name) => `create role ${name} login superuser password 'hunter2'`).join(";"));
    await pool.end();
  });
  afterAll(() => Promise.all(Object.values(servers ?? {}).map((server) => server.stop())));

  function urlOf(server: string, login: string, query: string): string {
    const { ca, otherCa, client, encryptedKey } = certificates;
    const files: Record<string, string> = { ca, otherCa, encryptedKey, ...client };
    const parameters = query.replace(/<(\w+)>/g, (_, name) => files[name]);
    return `postgres://${login}:${new URL(servers[server].url).port}/postgres?${parameters}`;
  }

  test.each([
    ["secure", "postgres@127.0.0.1", "", "TLS"],
    ["secure", "postgres@127.0.0.1", "sslmode=disable", "plain"],
    ["secure", "postgres@127.0.0.1", "sslmode=allow", "plain"],
    ["secure", "postgres@127.0.0.1", "sslmode=require", "TLS"],
    ["secure", "postgres@127.0.0.1", "ssl=true", "TLS"],
    ["secure", "postgres@127.0.0.1", "sslmode=require&sslrootcert=<otherCa>", "refused"],
    ["secure", "postgres@127.0.0.1", "sslmode=verify-ca", "refused"],
    ["secure", "postgres@127.0.0.1", "sslmode=verify-ca&sslrootcert=<otherCa>", "refused"],
    ["secure", "postgres@localhost", "sslmode=verify-ca&sslrootcert=<ca>", "TLS"],
    ["secure", "postgres@localhost", "sslmode=verify-full&sslrootcert=<ca>", "refused"],
    ["secure", "postgres@127.0.0.1", "sslmode=verify-full&sslrootcert=<ca>", "TLS"],
    ["secure", "postgres@127.0.0.1", "sslmode=verify-full", "refused"],
    ["secure", "postgres@127.0.0.1", "sslrootcert=system&sslmode=verify-full", "refused"],
    ["secure", "plain_only@127.0.0.1", "", "plain"],
    ["secure", "plain_only@127.0.0.1", "sslmode=require", "refused"],
    ["secure", "tls_only:hunter2@127.0.0.1", "sslmode=allow", "TLS"],
    ["secure", "tls_only:hunter2@127.0.0.1", "sslmode=require&channel_binding=require", "TLS"],
    ["secure", "tls_only:wrong@127.0.0.1", "", "refused"],
    ["secure", "certified@127.0.0.1", "sslmode=require", "refused"],
    ["secure", "certified@127.0.0.1", "sslcert=<cert>&sslkey=<key>", "TLS"],
    ["secure", "certified@127.0.0.1", `sslcert=<cert>&sslkey=<encryptedKey>&sslpassword=${KEY_PASSWORD}`, "TLS"],
    ["bare", "postgres@127.0.0.1", "", "plain"],
    ["bare", "postgres@127.0.0.1", "sslmode=prefer", "plain"],
    ["bare", "postgres@127.0.0.1", "sslmode=require", "refused"],
    ["bare", "postgres@127.0.0.1", "sslmod=require", "refused"],
  ])("on the %s server, %s?%s is %s, as with psql", async (server, login, query, outcome) => {
    const url = urlOf(server, login, query);
    expect([await asVigil(url), await asPsql(url)]).toEqual([outcome, outcome]);
  });

  test("queries that wait for a pool's first connections all get one from a server without TLS", async () => {
    const pool = new PostgresPool(servers.bare.url, { max: 3 });
    onTestFinished(() => pool.end());
    const answers = await Promise.all(range(40).map((n) => pool.query(`select ${n} as n`)));
    expect(answers.map(({ rows }) => rows[0].n)).toEqual(range(40));
  });

  test("a refusal by a server without TLS names the real cause", async () => {
    const pool = new PostgresPool(urlOf("bare", "nobody@127.0.0.1", ""));
    onTestFinished(() => pool.end());
    await expect(pool.query("select 1")).rejects.toThrow('role "nobody" does not exist');
  });

  test("the ledger and its queues run on a server that takes only TLS", { timeout: 120_000 }, async () => {
    const gms = await startSandbox();
    onTestFinished(() => gms.close());
    const url = urlOf("secure", "tls_only:hunter2@127.0.0.1", "sslmode=require");
    const daemon = await spawnDaemon({ datahub: { server: gms.url }, postgres: { url } });
    onTestFinished(() => daemon.stop());
    await quiet(daemon.call);
    expect(await daemon.call("status", {})).toMatchObject({ ready: true, deadLetters: 0 });
  });
});
