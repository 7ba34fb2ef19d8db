import { createConnection } from "mysql2/promise";
import { describe, expect, it } from "vitest";
import { hasMariaDb, startMariaDb } from "../../support/mariadb.ts";
import { hasMySql, startMySql } from "../../support/mysql.ts";
import { DUCKDB_TYPES } from "../rig.ts";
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

    it("cannot write", async () => {
      await expect(queryAsVigil(rig(), "DELETE FROM digits")).rejects.toThrow(/READ ONLY/);
    });
  });
