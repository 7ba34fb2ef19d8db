import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, it, onTestFinished } from "vitest";
import { scratchFolder } from "../../support/vigil.ts";
import { connectTo, DUCKDB_TYPES, type Rig } from "../rig.ts";
import { queryAsVigil, warehouseSuite } from "../suite.ts";

function rigAt(path: string): Rig {
  return {
    settings: { platform: "sqlite", url: `sqlite://${path}` },
    prefix: "main.",
    types: { ...DUCKDB_TYPES, float: "REAL" },
    instantSuffix: "Z",
    async run(sql) {
      const database = new Database(path);
      database.exec(sql);
      database.close();
    },
    stop: async () => {},
  };
}

/** Another process, which runs each line that it is sent and then answers. */
function writerOn(path: string) {
  const script = `const db = new (require("libsql"))(process.argv[1]);
    require("readline").createInterface(process.stdin).on("line", (sql) => { db.exec(sql); console.log("done"); });`;
  const child = spawn(process.execPath, ["-e", script, path], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.stdin.end());
  return (sql: string) => child.stdin.write(`${sql}\n`) && once(child.stdout, "data");
}

describe("SQLite", () => {
  const rig = warehouseSuite(async () => rigAt(join(scratchFolder(), "odd name #1?.db")));

  it("never creates a missing file, and names one that is no database", async () => {
    const path = join(scratchFolder(), "missing.db");
    expect(await connectTo(rigAt(path)).failure("t")).toContain(`there is no file at ${path}`);
    expect(existsSync(path)).toBe(false);
    writeFileSync(path, "day,rows\n".repeat(200));
    expect(await connectTo(rigAt(path)).failure("t")).toContain("not a database");
  });

  it("waits for another process's lock, with the event loop free", async () => {
    const path = join(scratchFolder(), "locked.db");
    const write = writerOn(path);
    await write("CREATE TABLE t (n); BEGIN EXCLUSIVE; INSERT INTO t VALUES (1), (2)");
    const probing = connectTo(rigAt(path)).probe("t");
    setTimeout(() => write("COMMIT"), 300);
    expect((await probing).total?.rows).toBe(2);
  });

  it("sees what is committed to the write-ahead log, and not what is uncommitted", async () => {
    const path = join(scratchFolder(), "wal.db");
    await writerOn(path)(
      "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2)",
    );
    expect((await connectTo(rigAt(path)).probe("t")).total?.rows).toBe(1);
  });

  it("reads a column by what it holds, whatever it is declared as", async () => {
    await rig().run(
      "CREATE TABLE loose (seen TIMESTAMP, fare, tip REAL); INSERT INTO loose VALUES (1772928000, '2.5', 'N/A'), (1772928060, 3.5, 1)",
    );
    const { survey, days } = await connectTo(rig()).probe("loose");
    expect(survey.time?.clock.encoding).toBe("epoch_s");
    expect(days[0]?.columns).toMatchObject({ fare: { count: 2, mean: 3 }, tip: { count: 1, mean: 1 } });
  });

  it("cannot write", async () => {
    await expect(queryAsVigil(rig(), "SELECT 1) DELETE FROM digits RETURNING n --")).rejects.toThrow(/readonly/);
  });
});
