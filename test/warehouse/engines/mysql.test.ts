import { createConnection } from "mysql2/promise";
import { describe, expect, it, onTestFinished } from "vitest";
import { hasMariaDb, startMariaDb } from "../../support/mariadb.ts";
import { hasMySql, startMySql } from "../../support/mysql.ts";
import { eventually } from "../../support/vigil.ts";
import { connectTo, DUCKDB_TYPES } from "../rig.ts";
import { queryAsVigil, warehouseSuite } from "../suite.ts";

const SERVERS = [
  { name: "MariaDB", installed: hasMariaDb(), start: startMariaDb },
  { name: "MySQL", installed: hasMySql(), start: startMySql },
];

for (const { name, installed, start } of SERVERS)
  describe.skipIf(!installed)(name, () => {
    const rig = warehouseSuite(async () => {
      const server = await start();
      const client = await createConnection(server.url);
      await client.query("SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'");
      const active = "SELECT 1 FROM information_schema.processlist WHERE command = 'Query' AND id <> CONNECTION_ID()";
      return {
        settings: { platform: name.toLowerCase(), url: server.url },
        prefix: "test.",
        types: { ...DUCKDB_TYPES, wall: "DATETIME", instant: "TIMESTAMP NULL" },
        run: (sql) => client.query(sql),
        busy: async () => ((await client.query(active))[0] as unknown[]).length,
        stop: () => client.end().then(server.stop),
      };
    });

    it("cancels a slow query that an ALTER TABLE is waiting for, and only that one", async () => {
      for (const sql of [
        "CREATE TABLE hot AS SELECT 1 AS n",
        "CREATE TABLE cold AS SELECT 1 AS n",
        "CREATE VIEW blocking AS SELECT n FROM hot WHERE SLEEP(600 * n) = 0",
        "CREATE VIEW bystander AS SELECT n FROM cold WHERE SLEEP(600 * n) = 0",
        "CREATE USER prober@localhost",
        "GRANT SELECT ON test.* TO prober@localhost",
      ])
        await rig().run(sql);
      const url = rig().settings.url.replace("root@", "prober@");
      const { failure, close } = connectTo(rig(), { url, concurrency: 2, timeout: "8s" });
      onTestFinished(close);
      const probes = Promise.all([failure("blocking"), failure("bystander")]);
      const sleeping = "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'";
      await eventually(async () => (await rig().run(sleeping))[0].length === 2);
      await rig().run("ALTER TABLE hot ADD m int");
      expect(await probes).toEqual([expect.stringContaining("waiting to lock"), expect.stringContaining("timeout")]);
    });

    it("cannot write", async () => {
      await expect(queryAsVigil(rig(), "DELETE FROM digits")).rejects.toThrow(/READ ONLY/);
    });
  });
