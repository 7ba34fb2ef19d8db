import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { TimedOutError, UnavailableError } from "../../src/base/errors.ts";
import { loadHandlers } from "../../src/daemon/user-handlers.ts";
import { entry, schema, table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { eventually } from "../support/vigil.ts";
import { folderWith, source } from "./rig.ts";

const ORDERS = table("shop.orders");
const FOREVER = "await new Promise(() => {})";
/** Handlers check what they see themselves, and a failed assertion fails their run. */
const PRELUDE = `import assert from "node:assert/strict"; import fs from "node:fs";
import { UnavailableError } from "datahub-vigil"; const beside = (name) => new URL(name, import.meta.url);`;
const change = (aspect) => ({
  urn: ORDERS,
  entityType: "dataset",
  aspectName: "status",
  changeType: "UPSERT",
  origin: "topic/0@7",
  aspect,
});

async function loaded(fields) {
  const { context, gms } = await idleVigil(undefined, {
    sandbox: { proposals: [entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))] },
  });
  await gms.settle();
  const folder = folderWith(
    Object.fromEntries(Object.entries(fields).map(([name, body]) => [`${name}.mts`, PRELUDE + source(name, body)])),
  );
  const handlers = await loadHandlers({ ...context.config, handlers: [folder] }, context.log);
  const named = (name) => handlers.find((handler) => handler.name === name);
  return {
    ...context,
    run: (name, key = ORDERS, signal = new AbortController().signal) => named(name).run([key], { ...context, signal }),
    keys: (name, changes) => named(name).keys(changes, context),
    file: (name) => join(folder, name),
  };
}

test("the documented context works across the thread, and nothing else is in it", async () => {
  const [exit, enqueue] = [process.exit, queueMicrotask];
  const { run, ledger } = await loaded({
    all: `async run([urn], context) {
      const { datahub, ledger, work, memories, outbox, config, dryRun } = context;
      assert.equal(Object.keys(context).sort().join(), "config,datahub,dryRun,ledger,log,memories,outbox,signal,work");
      assert.deepEqual([dryRun, config.http.port], [false, 8420]);
      assert.ok((await datahub.read(new Set([urn]), () => ["schemaMetadata"])).get(urn).aspects.schemaMetadata);
      assert.deepEqual(await datahub.graph.neighbours([urn], "UPSTREAM"), new Map([[urn, []]]));
      const scrolled = [];
      for await (const page of datahub.scroll("dataset", ["schemaMetadata"])) scrolled.push(...page.map(({ urn }) => urn));
      assert.deepEqual(scrolled, [urn]);
      const { status } = await memories.record({ title: "t", text: "Orders ship daily.", dependsOn: [urn] });
      assert.deepEqual([status, (await memories.recall({ q: "orders" })).memories.length], ["VALID", 1]);
      await assert.rejects(memories.explain({ urn: "urn:li:document:absent" }), { name: "NotFoundError" });
      await assert.rejects(ledger.query("select from absent"), { code: "42P01" });
      const [row] = await ledger.query("select $1::bytea as bytes, $2::timestamptz as at", [Buffer.from("a"), new Date(0)]);
      assert.deepEqual([[...row.bytes], row.at], [[97], new Date(0)]);

      const [mine, committed] = [new RangeError("mine"), []];
      const write = (key, fail) => ledger.transaction(async (sql) => {
        await work.mark(sql, "other", new Set([key]));
        await outbox.stage(sql, [{ key, intents: [], kept: false }]);
        sql.afterCommit(() => committed.push(key));
        if (fail) throw mine;
        return sql;
      });
      await assert.rejects(write("undone", true), (error) => error === mine);
      await assert.rejects((await write("done")).query("select 1"), /this transaction has ended/);
      assert.deepEqual(committed, ["done"]);
    }`,
  });
  await run("all");
  expect(await ledger.query("select key from due_work where handler = 'other'")).toEqual([{ key: "done" }]);
  expect(await ledger.query("select key from outbox where key like '%done'")).toEqual([{ key: "done" }]);
  expect([process.exit, queueMicrotask]).toEqual([exit, enqueue]);
});

test("an outage stays an outage in both directions, and a ledger kept from an earlier run still works", async () => {
  const { run, datahub } = await loaded({
    down: 'run() { throw new UnavailableError("down") }',
    reads: "run: (urns, { datahub }) => datahub.read(urns, [])",
    keeps: 'run: (_, { ledger }) => (globalThis.kept ??= ledger).query("select 1")',
  });
  await expect(run("down")).rejects.toBeInstanceOf(UnavailableError);
  vi.spyOn(datahub, "read").mockRejectedValue(new TimedOutError("slow"));
  await expect(run("reads")).rejects.toBeInstanceOf(TimedOutError);
  await run("keeps");
  await run("keeps");
});

test("aspects are parsed only if keys asks for one, and a broken one fails only its own call", async () => {
  const { keys } = await loaded({
    urns: "keys: (changes) => changes.map(({ urn, origin }) => urn + origin)",
    aspects:
      "*keys(changes) { for (const { aspect } of changes) try { yield aspect().note } catch (e) { yield e.name } }",
  });
  const aspect = vi.fn(() => ({ note: "café" }));
  expect(await keys("urns", [change(aspect)])).toEqual([`${ORDERS}topic/0@7`]);
  expect(aspect).not.toHaveBeenCalled();
  expect(await keys("aspects", [change(() => JSON.parse("{")), change(aspect)])).toEqual(["SyntaxError", "café"]);
});

test("an aborted run sees its signal, is rolled back, and has its later calls refused", async () => {
  const { run, file, ledger } = await loaded({
    waits: `run: (_, { ledger, signal }) => ledger.transaction(async (sql) => {
      await sql.query("insert into positions values ('undone', '')");
      fs.writeFileSync(beside("started"), "");
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      await ledger.query("select 1").catch(() => fs.writeFileSync(beside("refused"), ""));
    })`,
  });
  const abort = new AbortController();
  const running = run("waits", ORDERS, abort.signal);
  await eventually(() => existsSync(file("started")));
  abort.abort();
  await expect(running).rejects.toThrow("aborted");
  await eventually(() => existsSync(file("refused")));
  expect(await ledger.query("select from positions where source = 'undone'")).toEqual([]);
});

test.each([
  ["a busy loop after an await", "for (;;);", "kept the thread busy"],
  ["a loop of awaits", "for (;;) await 0;", "kept the thread busy"],
  ["the end of its thread", "process.reallyExit(1);", "its thread ended"],
])("%s fails only the run that is to blame, and then leaves the others alone", async (_, fault, cause) => {
  const { run, keys, file } = await loaded({
    faulty: `timeoutMs: 2000, async run() { await 0; fs.writeFileSync(beside("faulted"), ""); ${fault} ${FOREVER} }`,
    waits: `async run() {
      fs.writeFileSync(beside("started"), "");
      while (!fs.existsSync(beside("go"))) await new Promise((resolve) => setTimeout(resolve, 10));
    }`,
    routes: 'keys: () => ["routed"]',
  });
  const caught = (running) => running.catch((error) => error);
  const bystander = caught(run("waits"));
  await eventually(() => existsSync(file("started")));
  const first = caught(run("faulty"));
  await eventually(() => existsSync(file("faulted")));
  expect(await keys("routes", [change()])).toEqual(["routed"]);
  // An outage uses up no attempt.
  expect(await Promise.all([bystander, first])).toEqual([expect.any(UnavailableError), expect.any(UnavailableError)]);

  const again = run("waits");
  const second = await caught(run("faulty"));
  expect(second).not.toBeInstanceOf(UnavailableError);
  expect(second.message).toContain(cause);
  writeFileSync(file("go"), "");
  await expect(again).resolves.toBeUndefined();
});

test("a run that only blocks for long succeeds on a thread of its own", async () => {
  const { run } = await loaded({
    slow: "async run() { await 0; Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 6000) }",
  });
  await run("slow").catch((error) => expect(error).toBeInstanceOf(UnavailableError));
  await expect(run("slow")).resolves.toBeUndefined();
});

test("a file that no longer loads after a restart fails only its own handler", async () => {
  const { run, file } = await loaded({ broken: "", spins: "run() { for (;;); }", works: "" });
  writeFileSync(file("broken.mts"), "export default {");
  await expect(run("spins")).rejects.toThrow("kept the thread busy");
  await expect(run("broken")).rejects.toThrow("could not be loaded again");
  await expect(run("works")).resolves.toBeUndefined();
});
