import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { DuckDBInstance } from "@duckdb/node-api";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../../support/vigil.ts";
import { connectTo, DUCKDB_TYPES } from "../rig.ts";
import { queryAsVigil, warehouseSuite } from "../suite.ts";

describe("DuckDB", () => {
  const path = join(scratchFolder(), "shop.duckdb");
  const rig = warehouseSuite(async () => ({
    settings: { platform: "duckdb", url: `duckdb://${path}` },
    prefix: "shop.main.",
    types: DUCKDB_TYPES,
    async run(sql) {
      const instance = await DuckDBInstance.create(path);
      const connection = await instance.connect();
      await connection.run(`SET TimeZone = 'UTC'; ${sql}`);
      connection.closeSync();
      instance.closeSync();
    },
    stop: async () => {},
  }));

  it("lets another process write between probes, and sees what it wrote", async () => {
    const warehouse = connectTo(rig());
    await warehouse.probe("digits");
    const script = `require("@duckdb/node-api").DuckDBInstance.create(process.argv[1])
      .then((db) => db.connect()).then((connection) => connection.run("CREATE TABLE later AS SELECT 1 AS n"))`;
    await promisify(execFile)(process.execPath, ["-e", script, path]);
    expect((await warehouse.probe("later")).total?.rows).toBe(1);
  });

  it("cannot write, and never creates a missing file", async () => {
    await expect(queryAsVigil(rig(), "DELETE FROM digits")).rejects.toThrow(/read-only/);
    expect(await connectTo(rig(), { url: `duckdb://${path}.missing` }).failure("digits")).toContain("there is no file");
    expect(existsSync(`${path}.missing`)).toBe(false);
  });
});
