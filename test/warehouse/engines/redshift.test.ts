import pg from "pg";
import { describe, expect, it } from "vitest";
import { hasPostgres, startPostgres } from "../../support/services/postgres.ts";
import { checkerOn } from "../checks.ts";
import { connectForTest, ping } from "../lakehouse.ts";
import { createTable, DUCKDB_TYPES } from "../rig.ts";
import { queryAsVigil, warehouseSuite } from "../suite.ts";

/** Adds what Vigil needs of Redshift to Postgres, and takes away what Redshift is documented to lack. */
const AS_REDSHIFT = `CREATE VIEW svv_columns AS SELECT * FROM information_schema.columns;
  CREATE FUNCTION strtol(digits text, base int) RETURNS bigint LANGUAGE sql
    RETURN CAST(CAST('x' || lpad(digits, 16, '0') AS bit(64)) AS bigint);
  ALTER FUNCTION substr(text, int, int) RENAME TO only_on_the_leader;
  ALTER FUNCTION hashtext(text) RENAME TO only_in_postgres;
  ALTER DATABASE postgres SET standard_conforming_strings = off;
  ALTER DATABASE postgres SET TimeZone = 'Asia/Kathmandu';
  SET TimeZone = 'UTC'`;

describe.skipIf(!hasPostgres())("Redshift's SQL, on Postgres", () => {
  const rig = warehouseSuite(async () => {
    const server = await startPostgres();
    const client = new pg.Client(server.url);
    await client.connect();
    await client.query(AS_REDSHIFT);
    const active = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'vigil' AND state = 'active'";
    return {
      settings: { platform: "redshift", url: `${server.url.replace(/^\w+/, "redshift")}?sslmode=disable` },
      prefix: "postgres.public.",
      types: { ...DUCKDB_TYPES, float: "DOUBLE PRECISION" },
      run: (sql) => client.query(sql),
      busy: async () => (await client.query(active)).rows.length,
      stop: () => client.end().then(server.stop),
    };
  });

  it("cannot write", async () => {
    await expect(queryAsVigil(rig(), "DELETE FROM digits")).rejects.toThrow(/read-only/);
  });

  it("requires TLS unless the URL says otherwise", async () => {
    expect(await ping(rig().settings)).toBe("redshift");
    await expect(ping({ platform: "redshift", url: rig().settings.url.split("?")[0] })).rejects.toThrow(/SSL|TLS/);
  });

  it("takes a backslash for an escape, in a table's name and in a check", async () => {
    await createTable(rig(), "it\\'s", { name: "text" }, []);
    expect((await connectForTest(rig()).probe("it\\'s")).survey.empty).toBe(true);
    const sql = String.raw`SELECT LENGTH('a\'b\\') FROM digits WHERE n = 0`;
    expect(await checkerOn(rig())("digits", sql, { expect: 4 })).toMatchObject([{ outcome: "pass" }]);
  });

  it("keeps a value out of an error", async () => {
    await createTable(rig(), "tenants", { name: "text" }, [["zebra"]]);
    expect(await checkerOn(rig())("tenants", "SELECT CAST(name AS int) FROM tenants", { expect: 0 })).toMatchObject([
      { outcome: "unknown", why: "a value could not be converted or computed (22P02)" },
    ]);
  });

  it("never casts a boolean to text in a probe", async () => {
    await createTable(rig(), "flags", { paid: "boolean" }, [[true], [false], [null]]);
    await rig().run(`CREATE FUNCTION refuse(boolean) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE cannot_coerce; END';
      UPDATE pg_cast SET castfunc = CAST('refuse' AS regproc)
      WHERE castsource = CAST('boolean' AS regtype) AND casttarget = CAST('varchar' AS regtype)`);
    await expect(queryAsVigil(rig(), "SELECT CAST(paid AS VARCHAR) FROM flags")).rejects.toThrow("cannot_coerce");
    await createTable(rig(), "dated_flags", { day: "date", paid: "boolean" }, [
      ["2026-03-02", true],
      ["2026-03-02", false],
    ]);
    const [day] = (await connectForTest(rig()).probe("dated_flags")).days;
    expect(Object.values(day.labels?.paid ?? {})).toEqual([1, 1]);
  });
});
