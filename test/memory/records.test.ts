import { describe, expect, test, vi } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { resourceIntent, resourceUrn } from "../../src/datahub/resources.ts";
import { usePostgres } from "../incidents/stepped.ts";
import { ORDERS, SHOP, shop } from "../installation/rig.ts";
import { documentInfo, entry, schema } from "../support/catalog.ts";
import { POLICY_FILE } from "../support/policy.ts";
import { hasPostgres } from "../support/services/postgres.ts";

describe.skipIf(!hasPostgres())("what Vigil keeps", () => {
  const postgres = usePostgres();
  const underPolicy = { sandbox: { proposals: SHOP, load: [POLICY_FILE] }, settings: {} };

  async function leastPrivileged() {
    const { gms } = await shop(postgres, underPolicy);
    return shop(postgres, { gms, settings: { datahub: { server: gms.url, actor: "urn:li:corpuser:vigil" } } });
  }

  test("forget leaves no version of the text in DataHub, and no word of it in the ledger", async () => {
    const vigil = await leastPrivileged();
    const urn = await vigil.record("A zebra secret.");
    await vigil.change(ORDERS, "status", { removed: true });
    await vigil.change(ORDERS, "status", { removed: false });
    expect(await vigil.everything()).toContain("zebra");
    await vigil.memories.forget({ urn });
    expect(vigil.gms.entity(urn)).toBeUndefined();
    expect(await vigil.everything()).not.toContain("zebra");
    for (const { tablename } of await vigil.ledger.query("select tablename from pg_tables where schemaname = 'vigil'"))
      expect(await vigil.ledger.query(`select from ${tablename} one where one::text like '%zebra%'`)).toEqual([]);

    const lost = await shop(postgres, { gms: vigil.gms });
    expect(await lost.record("A zebra secret.")).not.toBe(urn);
  });

  test("forgetting an adopted document erases Vigil's copy, and leaves the document", async () => {
    const vigil = await leastPrivileged();
    const [urn, info] = ["urn:li:document:shared", documentInfo("Zebras.", { relatedAssets: [{ asset: ORDERS }] })];
    vigil.gms.ingest([entry(urn, "documentInfo", info)]);
    await vigil.memories.adopt({ urn, withdraw: false });
    await vigil.memories.forget({ urn });
    expect(vigil.shown(urn)).toMatchObject({ text: "Zebras.", status: undefined });
    vigil.gms.delete(urn);
    expect(await vigil.everything()).not.toContain("Zebras");
  });

  test("without the privilege to delete, forget says so, hides the document, and finishes once it is granted", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("A zebra secret.");
    vigil.gms.denied.add("DELETE_ENTITY");
    await expect(vigil.memories.forget({ urn })).rejects.toThrow(/still holds its text.*grant DELETE_ENTITY/);
    expect(vigil.gms.entity(urn)).toMatchObject({ status: { removed: true }, documentInfo: { title: "Forgotten" } });
    vigil.gms.denied.clear();
    await vigil.ledger.query("delete from due_work");
    await vigil.sweep();
    expect(await vigil.everything()).not.toContain("zebra");
  });

  test("recall withholds a memory that it finds stale while the ledger is read-only", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("Tax is in cents.");
    const { url } = vigil.config.postgres;
    const readOnly = await shop(postgres, { gms: vigil.gms, settings: { postgres: { url } } });
    // Its pool has one connection so far, and opens any other with the database's new default.
    await vigil.ledger.query(`alter database ${new URL(url).pathname.slice(1)} set default_transaction_read_only = on`);
    await readOnly.ledger.query("set default_transaction_read_only = on");
    await expect(readOnly.work.mark(readOnly.ledger, "any", ["key"])).rejects.toThrow("read-only");
    vigil.gms.ingest([entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))]);
    expect(await readOnly.recall("tax")).toMatchObject({ verified: true, memories: [], withheld: [{ urn }] });
  });

  test("a malformed record is named and skipped, and is rewritten if the ledger has it", async () => {
    const first = await shop(postgres);
    const [sound, damaged] = [await first.record("Tax is in cents."), await first.record("Tax is damaged.")];
    const garbage = ["{", "null", '{"format":1,"record":{"urn":7}}', '{"format":1,"record":[1]}'];
    const targets = [
      ["memory", digest(damaged)],
      ["guard", "a"],
      ["case", "b"],
      ["guard", "c"],
    ];
    const urns = targets.map(([kind, id], n) => {
      const { urn, aspects } = resourceIntent(kind, id, {});
      const value = { contentType: "JSON", blob: garbage[n] };
      const info = { ...aspects.platformResourceInfo, value, secondaryKeys: [`revision:${2 ** 52}`] };
      first.gms.ingest([entry(urn, "platformResourceInfo", info)]);
      return urn;
    });

    const empty = await shop(postgres, { gms: first.gms });
    const logged = vi.spyOn(empty.log, "error");
    await empty.sweep();
    expect((await empty.recall("tax")).memories).toMatchObject([{ urn: sound }]);
    expect(new Set(logged.mock.calls.map(([{ urn }]) => urn))).toEqual(new Set(urns));
    await first.sweep();
    expect(JSON.stringify(first.gms.entity(resourceUrn("memory", digest(damaged))))).toContain("Tax is damaged.");
  });

  test("a shadow's outbox holds only current state, however many verdicts it reaches", async () => {
    const vigil = await shop(postgres, { dryRun: true });
    await vigil.record("Tax is in cents.");
    const size = async () => (await vigil.ledger.query("select key from outbox")).length;
    const before = await size();
    for (const removed of [true, false, true, false]) await vigil.change(ORDERS, "status", { removed });
    expect([(await vigil.notices()).length > 0, await size()]).toEqual([true, before]);
    expect(vigil.gms.urns("document")).toEqual([]);
  });
});
