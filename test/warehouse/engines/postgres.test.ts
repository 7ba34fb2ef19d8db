import pg from "pg";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { hasPostgres, startPostgres } from "../../support/services/postgres.ts";
import { eventually } from "../../support/vigil.ts";
import { checkerOn } from "../checks.ts";
import { connectTo, DUCKDB_TYPES } from "../rig.ts";
import { queryAsVigil, warehouseSuite } from "../suite.ts";

describe.skipIf(!hasPostgres())("Postgres", () => {
  const rig = warehouseSuite(async () => {
    const server = await startPostgres();
    const client = new pg.Client(server.url);
    await client.connect();
    // Vigil's sessions get a zone that no test expects.
    await client.query("SET TimeZone = 'UTC'; ALTER DATABASE postgres SET TimeZone = 'Asia/Kathmandu'");
    const active = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'vigil' AND state = 'active'";
    return {
      settings: { platform: "postgres", url: server.url },
      prefix: "postgres.public.",
      types: { ...DUCKDB_TYPES, float: "DOUBLE PRECISION" },
      run: (sql) => client.query(sql),
      busy: async () => (await client.query(active)).rows.length,
      stop: () => client.end().then(server.stop),
    };
  });
  const connect = (settings = {}) => {
    const warehouse = connectTo(rig(), settings);
    onTestFinished(warehouse.close);
    return warehouse;
  };

  it("cannot write", async () => {
    await expect(queryAsVigil(rig(), "DELETE FROM digits")).rejects.toThrow(/read-only/);
  });

  it("keeps a value out of a check's error, and runs no check on rows that are hidden from it", async () => {
    await rig().run(`CREATE TABLE tenants AS SELECT 'zebra' AS name; CREATE USER checker; GRANT SELECT ON tenants TO checker;
      ALTER TABLE tenants ENABLE ROW LEVEL SECURITY`);
    const sql = "SELECT CAST(name AS int) FROM tenants";
    expect(await checkerOn(rig())("tenants", sql, { expect: 0 })).toMatchObject([
      { outcome: "unknown", why: "a value could not be converted or computed (22P02)" },
    ]);
    const check = checkerOn(rig(), { url: rig().settings.url.replace("postgres@", "checker@") });
    expect(await check("tenants", "SELECT COUNT(*) FROM tenants", { expect: 0 })).toMatchObject([
      { outcome: "unknown", why: expect.stringContaining("row-level security") },
    ]);
  });

  it("takes NaN for missing, and copes with types that cannot be compared", async () => {
    await rig().run(`CREATE TYPE mood AS ENUM ('ok');
      CREATE MATERIALIZED VIEW odd AS SELECT DATE '2026-03-01' AS day, gen_random_uuid() AS id, '{}'::json AS body,
        ARRAY[1] AS list, 'ok'::mood AS mood, x::real AS score, x::numeric AS exact FROM unnest(ARRAY['NaN', '2']) x`);
    const { survey, days } = await connect().probe("odd");
    expect(survey.key?.columns).toEqual(["id"]);
    expect(days[0]?.columns).toMatchObject({ score: { count: 1, mean: 2 }, exact: { count: 1, mean: 2 } });
  });

  it("fails on a column that it may not read, rather than calling it dropped", async () => {
    await rig().run("CREATE TABLE private (a int, b int); CREATE USER reader; GRANT SELECT (a) ON private TO reader");
    const url = rig().settings.url.replace("postgres@", "reader@");
    expect(await connect({ url }).failure("private")).toContain("permission was denied (42501)");
  });

  it("cancels a slow query that an ALTER TABLE is waiting for, and only that one", async () => {
    await rig().run(`CREATE TABLE hot AS SELECT 1 AS n; CREATE USER prober; CREATE VIEW blocking AS SELECT n, pg_sleep(600)::text FROM hot;
      CREATE VIEW bystander AS SELECT 1 AS n, pg_sleep(600)::text; GRANT SELECT ON blocking, bystander TO prober`);
    const { failure } = connect({
      url: rig().settings.url.replace("postgres@", "prober@"),
      concurrency: 2,
      timeout: "8s",
    });
    const probes = Promise.all([failure("blocking"), failure("bystander")]);
    await eventually(
      async () => (await rig().run("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).rowCount === 2,
    );
    await rig().run("ALTER TABLE hot ADD m int");
    expect(await probes).toEqual([expect.stringContaining("waiting to lock"), expect.stringContaining("timeout")]);
  });

  it("tries a wrong password once, however many tables are asked for", async () => {
    const server = await startPostgres();
    onTestFinished(server.stop);
    const admin = new pg.Pool({ connectionString: server.url, max: 1 });
    await admin.query(`CREATE USER locked PASSWORD 'right';
      DO $$ BEGIN EXECUTE format('COPY (VALUES (''host all all all scram-sha-256'')) TO %L', current_setting('hba_file')); END $$`);
    await admin.query("SELECT pg_reload_conf()").finally(() => admin.end());
    const url = server.url.replace("postgres@", "locked:wrong@");
    await eventually(async () => /password/.test(await connect({ url }).failure("a")));
    // A connection that only finds out that the server has no TLS sends no password.
    const logins = vi.spyOn(pg.Client.prototype, "_handleAuthSASL");
    onTestFinished(() => logins.mockRestore());
    const { attempt } = connect({ url });
    const results = await Promise.all([..."abcdefgh"].map((table) => attempt(table)));
    expect([new Set(results.map(({ failure }) => failure)), logins.mock.calls.length]).toEqual([
      new Set(["permanent"]),
      1,
    ]);
  });

  it("refuses to guess between tables that differ in case", async () => {
    await rig().run('CREATE TABLE "Twin" (a int); CREATE TABLE "TWIN" (a int)');
    expect(await connect().failure("twin")).toContain("several tables");
    expect((await connect().probe("Twin")).survey.empty).toBe(true);
  });

  it("passes on an error's code, and not the value that it quotes", async () => {
    await rig().run("CREATE TABLE homes (address text); INSERT INTO homes VALUES ('12 Elm Street')");
    await rig().run("CREATE VIEW numbered AS SELECT address::int AS number FROM homes");
    expect(await connect().failure("numbered")).toBe(
      "the probe failed: a value could not be converted or computed (22P02)",
    );
  });

  it("knows when row-level security hides rows, also behind a view", async () => {
    await rig().run(`CREATE USER tenant; CREATE TABLE secured AS SELECT 1 AS n; ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
      CREATE VIEW as_owner AS TABLE secured; CREATE VIEW as_caller WITH (security_invoker) AS TABLE secured;
      GRANT SELECT ON secured, as_owner, as_caller TO tenant`);
    const tenant = connect({ url: rig().settings.url.replace("postgres@", "tenant@") });
    const restricted = () =>
      Promise.all(
        ["secured", "as_owner", "as_caller"].map(async (name) => (await tenant.probe(name)).survey.layout.restricted),
      );
    expect(await restricted()).toEqual([true, false, true]);
    await rig().run("CREATE POLICY own ON secured TO tenant USING (n > 0)");
    expect(await restricted()).toEqual([true, false, true]);
    await rig().run("CREATE POLICY everything ON secured FOR SELECT TO tenant USING (true)");
    expect(await restricted()).toEqual([false, false, false]);
  });

  it("keeps the password out of errors", async () => {
    const url = rig().settings.url.replace("postgres@", "s3cr%40t:s3cr%40t@");
    expect(await connect({ url }).failure("digits")).toBe('the probe failed: role "***" does not exist');
  });
});
