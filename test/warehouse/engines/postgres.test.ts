import pg from "pg";
import { describe, expect, it, onTestFinished } from "vitest";
import { hasPostgres, startPostgres } from "../../support/services/postgres.ts";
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

  it("takes NaN for missing, and copes with types that cannot be compared", async () => {
    await rig().run(`CREATE TYPE mood AS ENUM ('ok');
      CREATE MATERIALIZED VIEW odd AS SELECT DATE '2026-03-01' AS day, gen_random_uuid() AS id, '{}'::json AS body,
        ARRAY[1] AS list, 'ok'::mood AS mood, x::real AS score, x::numeric AS exact FROM unnest(ARRAY['NaN', '2']) x`);
    const { key, days } = await connect().probe("odd");
    expect(key?.columns).toEqual(["id"]);
    expect(days[0]?.values.slice(-2)).toMatchObject([
      { count: 1, mean: 2 },
      { count: 1, mean: 2 },
    ]);
  });

  it("fails on a column that it may not read, rather than calling it dropped", async () => {
    await rig().run("CREATE TABLE private (a int, b int); CREATE USER reader; GRANT SELECT (a) ON private TO reader");
    const url = rig().settings.url.replace("postgres@", "reader@");
    expect(await connect({ url }).failure("private")).toContain("permission denied");
  });

  it("refuses to guess between tables that differ in case", async () => {
    await rig().run('CREATE TABLE "Twin" (a int); CREATE TABLE "TWIN" (a int)');
    expect(await connect().failure("twin")).toContain("several tables");
    expect((await connect().probe("Twin")).empty).toBe(true);
  });

  it("keeps the password out of errors", async () => {
    const url = rig().settings.url.replace("postgres@", "s3cr%40t:s3cr%40t@");
    expect(await connect({ url }).failure("digits")).toBe('the probe failed: role "***" does not exist');
  });
});
