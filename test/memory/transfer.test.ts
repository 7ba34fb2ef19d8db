import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { ORDERS, REFUNDS, shop, TAX } from "../installation/rig.ts";
import { column, documentInfo, entry, schema } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { SHOP, useStack } from "../support/stack.ts";
import { usePostgres } from "../support/suite-postgres.ts";
import { vigil as run, scratchFolder } from "../support/vigil.ts";

const CHANGED = schema({ id: "BIGINT", tax: "TEXT" });
const CLAIM = { title: "Seed", text: "Tax is in cents.", dependsOn: ["orders.tax"] };

describe.skipIf(!hasPostgres())("export and import", () => {
  const postgres = usePostgres();

  async function start() {
    const vigil = await shop(postgres);
    await vigil.gms.settle();
    const all = async () => (await vigil.memories.list({ limit: 99, offset: 0, reveal: true })).memories;
    return {
      ...vigil,
      exported: async (filters = {}) => textOf(await vigil.memories.exportMemories(filters)),
      statuses: async () => Object.fromEntries((await all()).map(({ text, status }) => [text, status])),
    };
  }

  /** An installation with a memory in every state. */
  async function source() {
    const vigil = await start();
    const old = await vigil.record("Superseded.", REFUNDS);
    const early = await vigil.exported();
    await vigil.record("Valid \uFFFD 税.", REFUNDS, { supersedes: old });
    await vigil.record("Suspect.", column(ORDERS, "id"));
    const expired = await vigil.record("Expired.");
    await vigil.change(ORDERS, "schemaMetadata", CHANGED);
    return { ...vigil, early, expired, file: await vigil.exported() };
  }

  test("every memory keeps its status in another installation, and a second import changes nothing", async () => {
    const [from, to] = [await source(), await start()];
    await to.change(ORDERS, "schemaMetadata", CHANGED);
    expect(await to.memories.importMemories(from.file)).toEqual({ imported: 4, existing: 0, skipped: [] });
    await to.sweep();
    expect(await to.statuses()).toEqual(await from.statuses());
    expect(to.shown(from.expired)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });
    expect(to.shown(from.expired).text).not.toContain("Expired.");
    const once = await to.exported();
    expect(await to.memories.importMemories(from.file + from.file)).toEqual({ imported: 0, existing: 4, skipped: [] });
    expect(await to.exported()).toBe(once);
    expect(await to.notices()).toEqual([]);
  });

  test("nothing becomes valid in a catalog that lacks its cause, and what changed since an export is seen", async () => {
    const [from, to] = [await source(), await start()];
    await to.change(REFUNDS, "schemaMetadata", schema({ id: "TEXT" }));
    await to.memories.importMemories(from.file);
    await to.sweep();
    expect(Object.values(await to.statuses())).toEqual(["EXPIRED", "EXPIRED", "EXPIRED", "EXPIRED"]);
  });

  test.each(["before", "after"])(
    "a correction imported %s an old copy of what it corrects still wins",
    async (order) => {
      const [from, to] = [await source(), await start()];
      const files = [await from.exported({ status: "VALID" }), from.early];
      for (const file of order === "before" ? files : files.reverse()) await to.memories.importMemories(file);
      expect(await to.statuses()).toEqual({ "Superseded.": "EXPIRED", "Valid \uFFFD 税.": "VALID" });
    },
  );

  test("an old file or a plain line revives nothing, not even what was forgotten", async () => {
    const vigil = await start();
    const [gone] = [await vigil.record("Forgotten."), await vigil.record("Expired.")];
    const file = await vigil.exported();
    await vigil.memories.forget({ urn: gone });
    await vigil.change(ORDERS, "schemaMetadata", CHANGED);
    const plain = JSON.stringify({ title: "A lesson", text: "Expired.", dependsOn: [TAX] });
    expect(await vigil.memories.importMemories(file + plain)).toMatchObject({
      imported: 0,
      existing: 2,
      skipped: [{ urn: gone }],
    });
    expect(await vigil.statuses()).toEqual({ "Expired.": "EXPIRED" });
  });

  test.each([["orders.tax"], [TAX]])("a line on %s does not block the file once that is dropped", async (given) => {
    const vigil = await start();
    const text = `tax_cents isn't 税额. ${Array.from({ length: 5000 }, (_, at) => `w${at}`).join(" ")}`;
    const first = JSON.stringify({ ...CLAIM, text, dependsOn: [given] });
    await vigil.memories.importMemories(first);
    await vigil.change(ORDERS, "schemaMetadata", schema({ id: "BIGINT" }));
    const second = JSON.stringify({ title: "Next", text: "Ids are unique.", dependsOn: ["orders.id"] });
    expect(await vigil.memories.importMemories(`${first}\n${second}`)).toMatchObject({
      imported: 1,
      existing: 0,
      skipped: [{ line: 1, reason: expect.stringMatching(/here already, and .*has no column tax/) }],
    });
    expect(await vigil.statuses()).toEqual({ [text]: "EXPIRED", "Ids are unique.": "VALID" });
  });

  test("an adopted document is imported only where it exists", async () => {
    const [from, to] = [await start(), await start()];
    const urn = "urn:li:document:handbook";
    const document = entry(urn, "documentInfo", documentInfo("Theirs.", { relatedAssets: [{ asset: ORDERS }] }));
    from.gms.ingest([document]);
    await from.memories.adopt({ urn, withdraw: false });
    expect(await to.memories.importMemories(await from.exported())).toMatchObject({ skipped: [{ line: 1, urn }] });
    to.gms.ingest([document]);
    await to.memories.importMemories(await from.exported());
    expect(to.shown(urn)).toMatchObject({ status: "VALID", text: "Theirs." });
  });

  test("a bad line is named, and nothing is written", async () => {
    const [from, to] = [await source(), await start()];
    await to.change(ORDERS, "schemaMetadata", CHANGED);
    const good = [JSON.stringify(CLAIM), from.early.trim(), ""].join("\r\n");
    const expired = JSON.parse(await from.exported({ status: "EXPIRED", asset: ORDERS }));
    const bad = [
      ["{", "not valid JSON"],
      ["[]", "not a JSON object"],
      ['{"title":"Caf\uFFFD"}', "not valid UTF-8"],
      [{ ...CLAIM, dependsOn: ["orders.tux"] }, "did you mean tax"],
      [{ ...CLAIM, status: "EXPIRED" }, "status"],
      [{ ...expired, status: "VALID" }, "its findings make it EXPIRED"],
      [{ ...expired, status: "VALID", findings: [], baseline: {} }, "baseline: is empty"],
      [{ ...expired, format: 2 }, "newer Vigil"],
      [{ ...expired, urn: "urn:li:document:theirs" }, "urn"],
      [{ ...expired, notes: 1 }, "notes"],
      [{ ...expired, snapshots: {} }, "no line holds its snapshot"],
      [{ ...expired, snapshots: { abc: { urn: ORDERS } } }, "has been altered"],
      [{ ...JSON.parse(from.early), title: "Other" }, "line 2 has another version"],
    ];
    for (const [line, message] of bad) {
      const file = `${good}\n${typeof line === "string" ? line : JSON.stringify(line)}`;
      await expect(to.memories.importMemories(file)).rejects.toThrow(new RegExp(`line 4: .*${message}`));
    }
    expect([await to.statuses(), await to.ledger.query("select from snapshots")]).toEqual([{}, []]);
    expect(await to.memories.importMemories(good)).toMatchObject({ imported: 2 });
  });
});

describe.skipIf(!hasPostgres())("bulk work from the command line", () => {
  const stack = useStack();
  const memory = (...args: string[]) => run(["memory", ...args, "--url", stack.daemon.url]);

  test("import, causes, the command that they print, and export", async () => {
    const [orders, file] = [stack.table(), join(scratchFolder(), "memories.jsonl")];
    await stack.gms.settle();
    const line = JSON.stringify({ title: "Café", text: "Short.", dependsOn: ["t1.status"] });
    writeFileSync(file, Buffer.from(`\uFEFF${line}\r\n`, "utf16le"));
    expect((await memory("import", file)).stdout).toContain("Imported 1 memory");
    const [{ urn, revision }] = (await stack.call("list")).memories;
    stack.write(orders, "schemaMetadata", schema({ ...SHOP, status: "VARCHAR(200)" }));
    await stack.becomes(urn, "SUSPECT");
    const post = (path: string, type: string, body: string) =>
      fetch(`${stack.daemon.url}/api/memories/${path}`, { method: "POST", headers: { "content-type": type }, body });
    expect((await post("confirm", "application/json", JSON.stringify({ urn, revision }))).status).toBe(409);

    const [, command] = /vigil memory (confirm .*)/.exec((await memory("causes")).stdout);
    expect((await memory(...command.split(" "))).stdout).toContain("Vouched for 1 memory");
    const { stdout } = await memory("export", "--asset", "t1");
    expect(JSON.parse(stdout)).toMatchObject({ urn, title: "Café", status: "VALID" });
    expect(await (await post("import", "application/x-ndjson", stdout)).json()).toMatchObject({ existing: 1 });
    expect(await memory("export", "--asset", "nowhere")).toMatchObject({ code: 1, stdout: "" });
  });
});
