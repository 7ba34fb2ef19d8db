import { spawn } from "node:child_process";
import { createReadStream, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { text as textOf } from "node:stream/consumers";
import { range } from "es-toolkit";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { deployment, manifest, saved } from "../impact/generated.ts";
import { column } from "../support/catalog.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { CLEAN_ENV, eventually, spawnDaemon, VIGIL, vigil } from "../support/vigil.ts";

// Files and SQL past their limits, and inputs within them that a small heap cannot hold.

const MIB = 1024 * 1024;
const HEAP = "--max-old-space-size=256";
/** The heap's cap does not cover the SQL parser's memory. */
const PEAK_MB = 900;

/** A file that takes no room on disk, because all but its start is zeros. */
function sparse(megabytes, extension = "", start = "") {
  const file = saved("") + extension;
  writeFileSync(file, start);
  truncateSync(file, megabytes * MIB);
  return file;
}

const lines = (count, line, separator = "\n") => range(count).map(line).join(separator);
const ROOT = "{{ ref('root') }}";
const SOURCES = {
  characters: `${ROOT} where k in (${lines(50_000, (n) => `'${String(n).padStart(97, "0")}'`, ",")})`,
  nesting: `${"(select * from ".repeat(150)}${ROOT}${") s".repeat(150)}`,
  unions: `(${lines(5000, () => `select * from ${ROOT}`, " union all ")}) s`,
  joins: `${ROOT} ${lines(2550, (n) => `join ${ROOT} j${n} using (k)`)}`,
};
const projectOf = (source, factor) => ({
  root: { sql: "select * from landing.events", columns: ["k", "amount"] },
  model: { sql: `select k, amount * ${factor} as amount from ${source}`, columns: ["k", "amount"] },
});

describe.skipIf(!hasPostgres())("large inputs on a small heap", { timeout: 180_000 }, () => {
  let [gms, postgres, daemon] = [];
  beforeAll(async () => {
    const proposals = Object.entries(SOURCES).flatMap(
      ([name, source]) => deployment(name, projectOf(source, 1)).entries,
    );
    [gms, postgres] = await Promise.all([startSandbox({ proposals }), startPostgres()]);
    daemon = await spawnDaemon({ datahub: { server: gms.url }, postgres: { url: postgres.url } }, { nodeArgs: [HEAP] });
  }, 180_000);
  afterAll(async () => {
    await daemon?.stop();
    await Promise.all([gms?.close(), postgres?.stop()]);
  });
  afterEach(async () => {
    await eventually(async () => (await daemon.call("status", {})).ready);
    if (process.platform !== "linux") return;
    expect(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${daemon.child.pid}/status`, "utf8"))[1] / 1024).toBeLessThan(
      PEAK_MB,
    );
  });
  const run = (...args) => vigil([...args, "--url", daemon.url], { env: { NODE_OPTIONS: HEAP } });

  it.each([
    ["a manifest", 5000, ["impact"], /has 5000 MB, and the limit is 500 MB/],
    ["a manifest", 400, ["impact"], /for its 400 MB, this process needs more than the \d+ MB of heap.*NODE_OPTIONS/],
    ["an import", 2560, ["memory", "import"], /has 2560 MB, and the limit is 256 MB/],
    ["an import", 60, ["memory", "import"], /request of 60 MB, the daemon needs more than the \d+ MB of heap/],
  ])("refuses %s of %i MB", async (_, megabytes, command, cause) => {
    expect(await run(...command, sparse(megabytes))).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  });

  it("refuses a replay's points of 1000 MB", async () => {
    const model = deployment("characters", {}).tableOf("model");
    const args = [
      "replay",
      model,
      "--from",
      "2026-03-01",
      "--to",
      "2026-03-02",
      "--metrics",
      sparse(1000),
      "--config",
      daemon.config,
    ];
    const { stderr } = await vigil(args, { env: { NODE_OPTIONS: HEAP } });
    expect(stderr).toMatch(/has 1000 MB, and the limit is 100 MB/);
  });

  it("reports a seed of 1000 MB as not checked", async () => {
    const countries = { sql: "", columns: ["code"] };
    const { entries, tableOf } = deployment("seeded", { countries });
    gms.ingest(entries);
    await daemon.call("record", { title: "Codes", text: "A lesson.", dependsOn: [tableOf("countries")] });
    const uncheckedWith = async (megabytes) => {
      const seed = { resource_type: "seed", root_path: "/", original_file_path: sparse(megabytes, ".csv", "code\n") };
      const file = saved(manifest("seeded", { countries: { ...countries, ...seed } }));
      return JSON.parse((await run("impact", file, "--json")).stdout).unchecked;
    };
    expect(await uncheckedWith(1)).toEqual([]);
    expect(await uncheckedWith(1000)).toMatchObject([{ why: expect.stringContaining("too large") }]);
  });

  it("stops reading an import from standard input at its limit", async () => {
    const child = spawn(process.execPath, [HEAP, VIGIL, "memory", "import", "-", "--url", daemon.url], {
      env: CLEAN_ENV,
    });
    const source = createReadStream(sparse(2560));
    source.pipe(child.stdin).on("error", () => source.destroy());
    expect(await textOf(child.stderr)).toMatch(/more than the limit of 256 MB/);
  });

  it("refuses a memory on more columns than the heap could hold", async () => {
    const columns = range(55_000).map((n) => `c${n}`);
    const { entries, tableOf } = deployment("wide", { model: { sql: "select * from landing.events", columns } });
    gms.ingest(entries);
    const memory = { title: "Wide", text: "A lesson.", dependsOn: [tableOf("model")] };
    await expect(daemon.call("record", memory)).rejects.toThrow(/110,?000 columns .* the daemon needs more than/);
  });

  it.each(Object.keys(SOURCES))(
    "takes an edit to SQL past its limit on %s for a change to every column",
    async (name) => {
      const edited = projectOf(SOURCES[name], 100);
      const { entries, tableOf } = deployment(name, edited);
      const { urn } = await daemon.call("record", {
        title: name,
        text: "A lesson.",
        dependsOn: [column(tableOf("model"), "k")],
      });
      const { stdout } = await run("impact", saved(manifest(name, edited)), "--json");
      expect(JSON.parse(stdout)).toMatchObject({
        memories: [{ urn, to: "SUSPECT" }],
        unchecked: [{ why: expect.stringMatching(/could not be parsed/) }],
      });
      gms.ingest(entries);
      await eventually(async () => (await daemon.call("explain", { urn })).status === "SUSPECT", 120_000);
    },
  );
});
