import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { range, sumBy } from "es-toolkit";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { LedgerFolder } from "../../src/ledger/embedded/folder.ts";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema, shown, table } from "../support/catalog.ts";
import { eventually, quiet, scratchFolder, spawnDaemon, vigil } from "../support/vigil.ts";

async function open(data_dir) {
  const ledger = await openLedger({ data_dir });
  onTestFinished(() => ledger.close());
  return ledger;
}

const save = (ledger, source) => ledger.query("insert into positions values ($1, '')", [source]);
const saved = async (ledger) =>
  (await ledger.query("select source from positions order by 1")).map((row) => row.source);
const fileOf = async (ledger, name) => (await ledger.query("select pg_relation_filepath($1) as path", [name]))[0].path;
const setAside = (folder) => new LedgerFolder(folder).damagedCopies();

function scribble(path, at = 4000) {
  const descriptor = fs.openSync(path, "r+");
  fs.writeSync(descriptor, "scribbled over by a failing disk", at);
  fs.closeSync(descriptor);
}

/** A closed ledger with one row, which each test copies. */
const sound = { folder: scratchFolder() };
beforeAll(async () => {
  const ledger = await openLedger({ data_dir: sound.folder });
  await save(ledger, "kept");
  for (const name of ["positions", "positions_pkey", "pg_class"]) sound[name] = await fileOf(ledger, name);
  await ledger.close();
});

function copyOfSound() {
  const folder = scratchFolder();
  fs.cpSync(sound.folder, folder, { recursive: true });
  return folder;
}

test.runIf(process.platform === "linux")("a power cut loses nothing that was acknowledged", async () => {
  // The second folder is the disk: a file gets there only when it is flushed.
  const [folder, disk] = [fs.realpathSync(scratchFolder()), scratchFolder()];
  const flush = vi.spyOn(fs, "fdatasyncSync").mockImplementation((descriptor) => {
    const path = fs.readlinkSync(`/proc/self/fd/${descriptor}`);
    const [copy, isFile] = [join(disk, relative(folder, path)), fs.statSync(path).isFile()];
    fs.mkdirSync(isFile ? dirname(copy) : copy, { recursive: true });
    if (isFile) fs.copyFileSync(path, copy);
  });
  onTestFinished(() => flush.mockRestore());
  const ledger = await open(folder);
  const afterPowerCut = async () => {
    const copy = scratchFolder();
    fs.cpSync(disk, copy, { recursive: true });
    return copy;
  };
  const cuts = [];
  for (const write of [() => save(ledger, "a"), () => ledger.transaction((sql) => save(sql, "b"))]) {
    // The queues share the session, and their statements are not flushed.
    await ledger.pool.queryUnflushed("select 1");
    cuts.push(await write().then(afterPowerCut));
  }
  flush.mockRestore();
  expect([await saved(await open(cuts[0])), await saved(await open(cuts[1]))]).toEqual([["a"], ["a", "b"]]);
});

test("a first start that stops part-way leaves a folder that the next start opens", async () => {
  const folder = scratchFolder();
  const { writeSync } = fs;
  let writes = 0;
  const disk = vi.spyOn(fs, "writeSync").mockImplementation((descriptor, ...rest) => {
    if (descriptor <= 2 || writes++ < 200) return writeSync(descriptor, ...rest);
    throw Object.assign(new Error("EDQUOT: disk quota exceeded, write"), { code: "EDQUOT" });
  });
  onTestFinished(() => disk.mockRestore());
  await expect(openLedger({ data_dir: folder })).rejects.toThrow(/^cannot open the ledger: .*quota exceeded/);
  disk.mockRestore();
  expect(fs.existsSync(join(folder, "ledger", "PG_VERSION"))).toBe(true);
  const ledger = await open(folder);
  await save(ledger, "first");
  expect([await saved(ledger), setAside(folder)]).toEqual([["first"], []]);
});

test("the log stays small however much is written", async () => {
  const folder = copyOfSound();
  const ledger = await open(folder);
  const log = join(folder, "ledger", "pg_wal");
  for (const _ of range(20)) {
    await ledger.query("select pg_logical_emit_message(true, 'test', repeat('x', 16000000))");
    await sleep(400);
  }
  expect(sumBy(fs.readdirSync(log), (name) => fs.statSync(join(log, name)).size)).toBeLessThan(150e6);
});

test.each([
  ["its log", "insert into positions values ('lost', '')"],
  ["a table", "insert into positions select n, '' from generate_series(1, 5000) n"],
])("when it cannot write to %s it says so, and goes on once it can", async (_, statement) => {
  const folder = copyOfSound();
  const ledger = await open(folder);
  const { writeSync } = fs;
  const disk = vi.spyOn(fs, "writeSync").mockImplementation((descriptor, ...rest) => {
    if (descriptor <= 2) return writeSync(descriptor, ...rest);
    throw Object.assign(new Error("EDQUOT: disk quota exceeded, write"), { code: "EDQUOT" });
  });
  onTestFinished(() => disk.mockRestore());
  await expect(ledger.transaction((sql) => sql.query(statement))).rejects.toThrow(UnavailableError);
  // An attempt to start again fails too, and must not take the ledger for damaged.
  await sleep(3100);
  await expect(save(ledger, "refused")).rejects.toThrow("quota exceeded");
  expect(ledger.pool.fault()).toContain("quota exceeded");
  disk.mockRestore();
  await eventually(() => save(ledger, "later"));
  expect([await saved(ledger), ledger.pool.fault(), setAside(folder)]).toEqual([["kept", "later"], null, []]);
});

test("a statement that names a missing file does not cost the ledger its rows", async () => {
  const folder = copyOfSound();
  const ledger = await open(folder);
  await expect(ledger.query("select pg_read_file('missing')")).rejects.toThrow("missing");
  expect([await eventually(() => saved(ledger)), setAside(folder)]).toEqual([["kept"], []]);
});

test.each([
  ["control file", (path) => scribble(path("global/pg_control"), 40)],
  ["version file", (path) => fs.rmSync(path("PG_VERSION"))],
  ["log", (path) => fs.rmSync(path("pg_wal"), { recursive: true })],
  ["system catalog", (path) => fs.truncateSync(path(sound.pg_class))],
  ["table", (path) => scribble(path(sound.positions))],
  ["table file", (path) => fs.rmSync(path(sound.positions))],
  ["index", (path) => fs.truncateSync(path(sound.positions_pkey))],
])("a ledger with a damaged %s is found out, set aside and replaced", async (_, damage) => {
  const folder = copyOfSound();
  damage((name) => join(folder, "ledger", name));
  expect(await new LedgerFolder(folder).findDamage()).toEqual(expect.any(String));
  expect(setAside(folder)).toEqual([]);
  expect([await saved(await open(folder)), setAside(folder).length, process.exitCode]).toEqual([[], 1, undefined]);
});

test("a ledger of another version of Postgres is refused, and left as it is", async () => {
  const folder = copyOfSound();
  fs.writeFileSync(join(folder, "ledger", "PG_VERSION"), "99\n");
  await expect(openLedger({ data_dir: folder })).rejects.toThrow("initialized by PostgreSQL version 99");
  expect(setAside(folder)).toEqual([]);
});

describe("a daemon", { timeout: 240_000 }, () => {
  const orders = table("orders");
  async function withMemory(settings = {}, options = {}) {
    const gms = await startSandbox({ proposals: [entry(orders, "schemaMetadata", schema({ id: "INT" }))] });
    onTestFinished(() => gms.close());
    const start = async (more) => {
      const daemon = await spawnDaemon({ datahub: { server: gms.url }, ...settings }, { ...options, ...more });
      onTestFinished(() => daemon.stop("SIGKILL"));
      return daemon;
    };
    const daemon = await start();
    const { urn } = await daemon.call("record", { title: "t", text: "Orders ship daily.", dependsOn: [orders] });
    await quiet(daemon.call);
    return { gms, daemon, urn, start };
  }
  const recalled = async ({ call }) => (await call("recall", { q: "orders ship" })).memories.length === 1;
  const doctor = async ({ config }) =>
    JSON.parse((await vigil(["doctor", "--json", "--config", config])).stdout).checks.find(
      ({ name }) => name === "Ledger",
    );

  test("rebuilds a damaged ledger from DataHub, and doctor reports it before and after", async () => {
    const { daemon, start } = await withMemory();
    await daemon.stop();
    expect(await doctor(daemon)).toMatchObject({ status: "ok" });
    scribble(join(daemon.folder, ".vigil", "ledger", "global", "pg_control"), 40);
    expect(await doctor(daemon)).toMatchObject({ status: "fail", detail: expect.stringContaining("checksum") });
    const healed = await start({ folder: daemon.folder });
    await eventually(() => recalled(healed));
    expect(healed.output()).toContain("the ledger is damaged, so it was set aside");
    expect(await doctor(healed)).toMatchObject({ status: "warn", fix: expect.stringContaining("ledger.damaged-") });
  });

  test("starts again by itself when it meets damage while it runs", async () => {
    const folder = scratchFolder();
    // A page that is not in the cache is garbage on disk, and then the table is read.
    const handler = `import fs from "node:fs";
      export default { name: "damage", on: { change: { aspects: ["deprecation"] } }, async run(_, { ledger, config }) {
        if (fs.readdirSync(config.data_dir).some((name) => name.includes("damaged"))) return;
        await ledger.query("create table if not exists cold as select repeat('x', 500) from generate_series(1, 10)");
        await ledger.query("checkpoint");
        const [{ path }] = await ledger.query("select pg_relation_filepath('cold') as path");
        fs.appendFileSync(config.data_dir + "/ledger/" + path, "x".repeat(8192));
        await ledger.query("select count(*) from cold");
      } };`;
    fs.writeFileSync(join(folder, "damage.mjs"), handler);
    const { gms, daemon } = await withMemory({ handlers: ["./damage.mjs"] }, { folder });
    gms.ingest([entry(table("other"), "deprecation", { deprecated: true, note: "", actor: "urn:li:corpuser:a" })]);
    await eventually(() => daemon.output().split("Vigil is running").length === 3, 90_000);
    await eventually(() => recalled(daemon));
    expect([setAside(join(folder, ".vigil")).length, await daemon.stop()]).toEqual([1, 0]);
  });

  test("is unhealthy while its disk is full, and catches up when there is space", async ({ skip }) => {
    const disk = scratchFolder();
    skip(spawnSync("mount", ["-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]).status !== 0, "it cannot mount a disk");
    onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
    const { gms, daemon, urn } = await withMemory({ data_dir: disk });
    const health = async () =>
      Promise.all(["healthz", "readyz"].map(async (path) => (await fetch(`${daemon.url}/${path}`)).status));
    expect(() => fs.writeFileSync(join(disk, "filler"), Buffer.alloc(210e6))).toThrow("ENOSPC");
    const record = (n) => daemon.call("record", { title: "t", text: `Filler ${n}. `.repeat(500), dependsOn: [orders] });
    let accepted = 0;
    await eventually(() => record(accepted).then(() => void accepted++, Boolean));
    gms.ingest([entry(orders, "status", { removed: true })]);
    await eventually(async () => /is full/.test((await daemon.call("status", {})).problems));
    expect([await health(), await doctor(daemon)]).toMatchObject([[503, 503], { status: "fail" }]);

    fs.rmSync(join(disk, "filler"));
    await eventually(() => shown(gms, urn).status === "EXPIRED", 60_000);
    await eventually(async () => String(await health()) === "200,200");
    await quiet(daemon.call);
    const { memories, deadLetters } = await daemon.call("status", {});
    expect([memories.EXPIRED, deadLetters, setAside(disk)]).toEqual([accepted + 1, 0, []]);
  });
});
