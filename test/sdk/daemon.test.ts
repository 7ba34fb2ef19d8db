import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, table, tags } from "../support/catalog.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon, vigil } from "../support/vigil.ts";
import { folderWith, source } from "./rig.ts";

const [OLD, REVENUE] = [table("shop.orders_v1"), table("shop.revenue")];
const FOREVER = "await new Promise(() => {})";
const FAULTS = {
  throws: ['run() { if (!process.getBuiltinModule("fs").existsSync("mended")) throw new Error("boom") }', "boom"],
  "throws-object": ["run() { throw Object.assign(Object.create(null), { code: 7 }) }", "code: 7"],
  "stray-rejection": [`async run() { Promise.reject(new Error("stray")); ${FOREVER} }`, "stray"],
  "throws-in-timer": [`async run() { setTimeout(() => { throw new Error("timer") }); ${FOREVER} }`, "timer"],
  "throws-in-microtask": [
    `async run() { queueMicrotask(() => { throw new Error("microtask") }); ${FOREVER} }`,
    "microtask",
  ],
  hangs: [`timeoutMs: 200, async run() { ${FOREVER} }`, "timed out"],
  spins: ["timeoutMs: 200, async run() { for (;;); }", "kept the thread busy"],
  "spins-in-keys": ["timeoutMs: 200, *keys() { for (;;); }", "kept the thread busy"],
  "spins-after-await": ["timeoutMs: 200, async run() { await 0; for (;;); }", "kept the thread busy"],
  exits: ["run() { process.exit(3) }", "process.exit"],
};

test.skipIf(!hasPostgres())(
  "faulty handlers become dead letters while the example goes on working",
  { timeout: 300_000 },
  async () => {
    const sandbox = await startSandbox({
      load: ["examples/catalog.json"],
      proposals: [entry(REVENUE, "globalTags", tags("urn:li:tag:pii"))],
    });
    const folder = folderWith({
      ...Object.fromEntries(
        Object.entries(FAULTS).map(([name, [body]]) => [`own/${name}.ts`, source(name, `attempts: 2, ${body}`)]),
      ),
      "own/late.ts": source("late", 'run() { setTimeout(() => { throw new Error("too late") }, 50) }'),
    });
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const daemon = await spawnDaemon(
      {
        datahub: { server: sandbox.url },
        postgres: { url: postgres.url },
        handlers: ["own", resolve("examples/handlers")],
      },
      { folder },
    );
    onTestFinished(() => daemon.stop().then(() => sandbox.close()));
    const cli = (...args) => vigil([...args, "--config", daemon.config]);
    const letters = async () => (await daemon.call("deadLetters", {})).deadLetters;
    const deprecate = (deprecated) =>
      sandbox.ingest([entry(OLD, "deprecation", { deprecated, note: "", actor: "urn:li:corpuser:etl" })]);
    const tagged = (count) => eventually(() => sandbox.entity(REVENUE).globalTags.tags.length === count);

    deprecate(true);
    await tagged(2);
    await eventually(
      async () => new Set((await letters()).map(({ handler }) => handler)).size === Object.keys(FAULTS).length,
    ).catch(() => {
      throw new Error(daemon.output());
    });
    for (const { handler, cause } of await letters()) expect(cause).toContain(FAULTS[handler][1]);
    await eventually(() => /"handler":"late".*too late/.test(daemon.output()));
    deprecate(false);
    await tagged(1);
    expect(sandbox.entity(REVENUE).globalTags).toEqual(tags("urn:li:tag:pii"));

    expect(await cli("status")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/is ready.*Dead letters: +\d+ .*spins/s),
    });
    const { id } = (await letters()).find(({ handler, key }) => handler === "throws" && key === OLD);
    expect((await cli("dead-letters", "list")).stdout).toMatch(
      new RegExp(`${id}.*throws\n.*throws for .*orders_v1\n.*orders_v1.*\n.*\n.*boom`),
    );
    writeFileSync(join(folder, "mended"), "");
    expect(await cli("dead-letters", "retry", id)).toMatchObject({ code: 0, stdout: "Queued again: 1\n" });
    await eventually(async () =>
      (await (await fetch(`${daemon.url}/metrics`)).text()).includes('handler="throws",outcome="done"'),
    );
    expect(await cli("dead-letters", "retry", id)).toMatchObject({
      code: 1,
      stderr: `vigil: there is no dead letter ${id}\n`,
    });
    expect((await cli("dead-letters", "dismiss")).code).toBe(1);
    await eventually(async () =>
      (await daemon.call("status", {})).queues.every(({ waiting, active }) => waiting + active === 0),
    );
    await cli("dead-letters", "dismiss", "--all");
    expect(await letters()).toEqual([]);
    expect(await daemon.stop()).toBe(0);
  },
);
