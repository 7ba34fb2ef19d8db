import { range } from "es-toolkit";
import { describe, expect, test, vi } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { resourceUrn } from "../../src/datahub/resources.ts";
import { PUBLISH } from "../../src/outbox/outbox.ts";
import { publishDue } from "../../src/outbox/slow-writes.ts";
import { ORDERS, shop } from "../installation/rig.ts";
import { documentInfo, entry, owners, schema, table, upstreams, user } from "../support/catalog.ts";
import { freezeAfter } from "../support/freeze.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";
import { eventually } from "../support/vigil.ts";

const WITHOUT_TAX = entry(ORDERS, "schemaMetadata", schema({ id: "INT" }));

describe.skipIf(!hasPostgres())("what GMS is asked to do", () => {
  const postgres = usePostgres();

  /** Thirty memories that have expired in the ledger, and a way to run the outbox's job once. */
  async function massExpiry() {
    const vigil = await shop(postgres);
    const urns = [];
    for (const at of range(30)) urns.push(await vigil.record(`Lesson ${at}.`));
    await vigil.drain();
    vigil.gms.ingest([WITHOUT_TAX]);
    await vigil.memories.revalidateWatchers([ORDERS]);
    return { ...vigil, urns, publishOnce: async () => publishDue(vigil, await vigil.work.takeAll(PUBLISH)) };
  }

  test("a mass expiry takes every text down before it writes anything else, and has one audit", async () => {
    const { urns, publishOnce, datahub, shown, gms, memories, work } = await massExpiry();
    const propose = vi.spyOn(datahub, "propose");
    await publishOnce();
    const onMemories = propose.mock.calls
      .flatMap(([proposals]) => proposals)
      .filter(({ urn }) => urn.includes("vigil-memory"));
    expect(onMemories.map(({ aspect }) => aspect)).toEqual(urns.map(() => "documentInfo"));
    for (const urn of urns)
      expect(shown(urn)).toMatchObject({ state: "UNPUBLISHED", text: expect.stringContaining("withdrew") });

    await publishOnce();
    expect(await work.takeAll(PUBLISH)).toEqual([]);
    const [audit, ...others] = gms.urns("document").filter((urn) => urn.includes("vigil-audit"));
    expect(others).toEqual([]);
    expect(gms.entity(audit).documentInfo.relatedDocuments.map(({ document }) => document)).toEqual(urns.toSorted());
    for (const urn of urns) {
      expect(shown(urn)).toMatchObject({ status: "EXPIRED", tags: ["vigil.expired"] });
      expect((await memories.explain({ urn })).history[0].auditUrn).toBe(audit);
    }
  });

  test("a text is not replaced ahead of a record that does not hold it", async () => {
    const { urns, publishOnce, gms, shown } = await massExpiry();
    const record = resourceUrn("memory", digest(urns[0]));
    const { platformResourceInfo: info } = gms.entity(record);
    const blob = info.value.blob.replace("Lesson 0.", "An earlier text.");
    gms.ingest([entry(record, "platformResourceInfo", { ...info, value: { ...info.value, blob } })]);
    await publishOnce();
    expect([shown(urns[0]).status, shown(urns[1]).status]).toEqual(["EXPIRED", "VALID"]);
    expect(gms.entity(record).platformResourceInfo.value.blob).toContain("Lesson 0.");
  });

  test("between the two steps, an edit is kept, a deleted document stays deleted and a restored text returns", async () => {
    const { urns, publishOnce, gms, shown, memories, drain } = await massExpiry();
    await publishOnce();
    gms.ingest([entry(urns[0], "documentInfo", documentInfo("Someone's new text."))]);
    gms.delete(urns[1]);
    gms.ingest([entry(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "INT" }))]);
    await memories.restore({ urn: urns[2] });
    await drain();
    expect(shown(urns[0])).toMatchObject({ text: "Someone's new text.", tags: [] });
    expect(gms.entity(urns[1])).toBeUndefined();
    expect(shown(urns[2])).toMatchObject({ status: "VALID", state: "PUBLISHED", text: "Lesson 2." });
  });

  test("recording on a watched table reads its lineage at once, and watches what the first memory does", async () => {
    const { gms, record, datahub, memories } = await shop(postgres);
    const chain = range(4).map((at) => table(`shop.step_${at}`));
    gms.ingest([
      ...chain.map((urn) => entry(urn, "schemaMetadata", schema({ id: "INT" }))),
      ...chain.slice(1).map((urn, at) => entry(urn, "upstreamLineage", upstreams(chain[at]))),
      entry(chain[3], "ownership", owners(user("ann"))),
    ]);
    const first = await memories.explain({ urn: await record("First.", chain[3]) });
    const [read, propose] = [vi.spyOn(datahub, "read"), vi.spyOn(datahub, "propose")];
    const second = await record("Second.", chain[3]);
    // One read finds the id free, one beside it has the catalog, and the last reads the write back.
    expect([read.mock.calls.length, propose.mock.calls.length]).toEqual([3, 1]);
    expect(await memories.explain({ urn: second })).toMatchObject({
      watching: first.watching,
      escalateTo: [user("ann")],
    });
  });

  test("a repeated recording that a change overtakes does not vouch for that change", async () => {
    const { gms, record, ledger, shown } = await shop(postgres);
    const urn = await record("Tax.");
    freezeAfter(ledger, "query", async () => {
      const began = Date.now();
      await eventually(() => Date.now() > began);
      gms.ingest([WITHOUT_TAX]);
      gms.ingest([entry(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "INT" }))]);
    });
    await record("Tax.");
    expect(shown(urn).status).toBe("EXPIRED");
    await record("Tax.");
    expect(shown(urn).status).toBe("VALID");
  });

  test("a document that appears after its id was found free is not overwritten", async () => {
    const { gms, record, ledger, shown } = await shop(postgres);
    freezeAfter(ledger, "transaction", async () => {
      const [{ urn }] = await ledger.query("select urn from memories");
      gms.ingest([entry(urn, "documentInfo", documentInfo("Someone else's."))]);
    });
    expect(shown(await record("Mine."))).toMatchObject({ text: "Someone else's.", status: undefined });
  });
});
