import { describe, expect, test } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { explained, listed } from "../../src/cli/memory-text.ts";
import { resourceUrn } from "../../src/datahub/resources.ts";
import { DAY, setClock, steppedVigil, usePostgres } from "../incidents/stepped.ts";
import { BLAMED, marksOn, pointOn, RECOVERED, stalled, taxiFleet } from "../incidents/taxi.ts";
import { documentInfo, entry, schema, upstreams } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { wipe } from "../support/wipe.ts";
import { drain, ORDERS, REFUNDS, SHOP, shop, sweep } from "./rig.ts";

describe.skipIf(!hasPostgres())("a DataHub that has lost what Vigil wrote", () => {
  const postgres = usePostgres();

  test("gets each memory back when its dependencies are, and says so meanwhile", async () => {
    const vigil = await shop(postgres);
    const { gms, record, memories, outbox } = vigil;
    const [tax, expired] = [await record("Tax is in cents."), await record("Refunds are rare.", REFUNDS)];
    const [deleted, forgotten] = [await record("Tax, deleted."), await record("Tax, forgotten.")];
    await vigil.change(REFUNDS, "schemaMetadata", schema({ other: "INT" }));
    gms.delete(deleted);
    await memories.forget({ urn: forgotten });
    await vigil.sweep();
    const notices = await vigil.notices();

    wipe(gms);
    const waiting = { memories: [], withheld: [{ urn: tax, reason: expect.stringContaining("has been rebuilt") }] };
    expect(await vigil.recall("tax")).toMatchObject(waiting);
    await memories.revalidateWatchers([ORDERS]);
    await vigil.sweep();
    expect(await vigil.recall("tax")).toMatchObject(waiting);
    expect(await outbox.records.describeLost()).toContain("memories waiting: 1,");
    expect(gms.entity(tax)).toBeUndefined();
    expect(vigil.shown(expired)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });

    await vigil.change(ORDERS, "status", { removed: false });
    expect(gms.entity(tax)).toBeUndefined();
    await vigil.change(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "INT" }));
    expect(vigil.shown(tax)).toMatchObject({ status: "VALID", state: "PUBLISHED", text: "Tax is in cents." });
    expect(await vigil.served("tax")).toEqual(["Tax is in cents."]);
    expect(await outbox.records.describeLost()).toBeUndefined();
    expect(await vigil.notices()).toEqual(notices);
    expect([gms.entity(deleted), gms.entity(forgotten)]).toEqual([undefined, undefined]);
    expect(JSON.stringify(gms.entity(resourceUrn("memory", digest(forgotten))))).toContain("forgotten");
  });

  test("marks a memory that waits, and a dry run says what an applied one does", async () => {
    const { gms, record, memories, outbox, change } = await shop(postgres);
    const urn = await record("Tax is in cents.");
    const texts = async () => [
      listed(await memories.list({ limit: 9, offset: 0 })),
      explained(await memories.explain({ urn })),
    ];
    wipe(gms);
    expect(await memories.validate({ apply: false })).toMatchObject({ checked: 1, changes: [] });
    expect(await outbox.records.describeLost()).toBeUndefined();
    expect(await memories.validate({ apply: true })).toMatchObject({ checked: 1, changes: [] });
    expect(await texts()).toEqual([expect.stringContaining("VALID (waiting)"), expect.stringContaining("rebuilt")]);
    gms.ingest([entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))]);
    expect((await memories.validate({ apply: false })).changes).toMatchObject([{ urn, to: "EXPIRED" }]);
    await change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
    expect((await texts()).join()).not.toMatch(/waiting/i);
  });

  test("a memory waits for its lineage too, and expires if its column does not return", async () => {
    const vigil = await shop(postgres);
    vigil.gms.ingest([entry(REFUNDS, "upstreamLineage", upstreams(ORDERS))]);
    const [tax, refunds] = [await vigil.record("Tax is in cents."), await vigil.record("Refunds are rare.", REFUNDS)];
    await vigil.drain();
    wipe(vigil.gms);
    vigil.gms.ingest([SHOP[1]]);
    await vigil.sweep();
    expect(vigil.gms.entity(refunds)).toBeUndefined();
    expect((await vigil.recall("refunds")).memories).toMatchObject([{ status: "SUSPECT" }]);
    await vigil.change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
    expect(vigil.shown(tax)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });
  });

  test("after a week, a dependency that has not returned counts as deleted", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("Tax is in cents.");
    wipe(vigil.gms);
    await vigil.sweep();
    setClock(Date.now() + 8 * DAY);
    await vigil.sweep();
    expect(vigil.shown(urn).status).toBe("EXPIRED");
  });

  test("an adopted document is served meanwhile, never recreated, and marked again when it returns", async () => {
    const vigil = await shop(postgres);
    const [urn, info] = ["urn:li:document:shared", documentInfo("Tax.", { relatedAssets: [{ asset: ORDERS }] })];
    vigil.gms.ingest([entry(urn, "documentInfo", info)]);
    await vigil.memories.adopt({ urn, withdraw: false });
    wipe(vigil.gms);
    vigil.gms.ingest(SHOP);
    await vigil.sweep();
    expect([vigil.gms.entity(urn), await vigil.served("tax")]).toEqual([undefined, ["Tax."]]);
    await vigil.change(urn, "documentInfo", info);
    expect(vigil.shown(urn).status).toBe("VALID");
  });

  test("a document whose record alone is gone follows its verdict at once", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("Tax is in cents.");
    vigil.gms.delete(resourceUrn("memory", digest(urn)));
    await vigil.change(ORDERS, "status", { removed: true });
    expect(vigil.shown(urn)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });
    expect(vigil.gms.entity(resourceUrn("memory", digest(urn)))).toBeDefined();
  });

  test("gets a guard back with its incident, note, tag and report, once its table is there", async () => {
    const fleet = taxiFleet();
    const vigil = await steppedVigil(postgres, fleet);
    const { model, staging, mart, load } = await fleet.pipeline(vigil.gms, stalled(3));
    const { urn: memory } = await vigil.memories.record({ title: "Fares", text: "Complete.", dependsOn: [mart] });
    await vigil.send(pointOn(model, 1, 0.15));
    await drain(vigil.context);
    const [reports, notices] = [vigil.served(), await vigil.notices()];
    const catalog = wipe(vigil.gms);
    await vigil.runGuards(staging);
    await sweep(vigil);
    expect(vigil.gms.urns().filter((urn) => /^urn:li:(dataset|assertion|incident|post|document):/.test(urn))).toEqual(
      [],
    );
    expect(await vigil.outbox.records.describeLost()).toContain("guards waiting: 1");

    vigil.gms.ingest(catalog.filter(({ entityUrn }) => entityUrn !== mart));
    await vigil.runGuards(staging);
    vigil.gms.ingest(catalog);
    await vigil.memories.revalidateWatchers([mart]);
    expect((await vigil.memories.explain({ urn: memory })).status).toBe("SUSPECT");
    await vigil.runGuards(staging);
    await sweep(vigil);
    expect(await marksOn(vigil.gms, staging)).toMatchObject(BLAMED);
    expect([vigil.served(), await vigil.notices()]).toEqual([reports, notices]);
    load();
    await vigil.runGuards(staging);
    expect(await marksOn(vigil.gms, staging)).toMatchObject(RECOVERED);
  });
});
