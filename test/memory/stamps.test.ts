import { describe, expect, test, vi } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { GmsError } from "../../src/datahub/refusals.ts";
import { resourceUrn } from "../../src/datahub/resources.ts";
import { QUEUES } from "../../src/memory/model.ts";
import { ORDERS, REFUNDS, SHOP, shop } from "../installation/rig.ts";
import { entry, schema, table, tags, upstreams } from "../support/catalog.ts";
import { freezeAfter } from "../support/freeze.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";

const RAW = table("shop.raw");
const JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),load)";
const LOAD = entry(JOB, "dataJobInputOutput", { inputDatasets: [RAW], outputDatasets: [REFUNDS] });
const DOUBT = { incident: "urn:li:incident:one", culprit: ORDERS, summary: "It is stale.", time: 1 };

describe.skipIf(!hasPostgres())("stamps", () => {
  const postgres = usePostgres();

  /** A memory on each of two tables, after the day's full sweep. */
  async function swept() {
    const vigil = await shop(postgres);
    const { gms, memories, work } = vigil;
    gms.ingest([entry(RAW, "schemaMetadata", schema({ id: "INT" })), entry(ORDERS, "upstreamLineage", upstreams(RAW))]);
    const [tax, refunds] = [await vigil.record("Tax."), await vigil.record("Refunds.", REFUNDS)];
    await vigil.drain();
    await vigil.sweep();
    /** The tables whose memories a sweep would check now. */
    async function due() {
      await gms.settle();
      await memories.startSweep(new AbortController().signal);
      return work.takeAll(QUEUES.sweep);
    }
    const watching = async (urn) => (await memories.explain({ urn })).watching.map((watched) => watched.urn);
    return { ...vigil, tax, refunds, due, watching };
  }

  describe("an event", () => {
    test("that moved no stamp reads that one entity, and one that did reads the rest", async () => {
      const { gms, memories, datahub } = await swept();
      const read = vi.spyOn(datahub, "read");
      const entitiesRead = () => read.mock.calls.flatMap(([urns]) => [...urns]);
      gms.ingest(SHOP);
      await memories.revalidateWatchers([ORDERS]);
      expect(entitiesRead()).toEqual([ORDERS]);
      gms.ingest([entry(ORDERS, "datasetProperties", { description: "Orders." })]);
      await memories.revalidateWatchers([ORDERS]);
      expect(entitiesRead()).toContain(RAW);
    });

    test("that brings a stamp back stops a slower validation from saving what it saw in between", async () => {
      const { gms, memories, datahub, tax, drain } = await swept();
      gms.ingest([entry(ORDERS, "status", { removed: true })]);
      freezeAfter(datahub, "read", async () => {
        gms.delete(ORDERS, "status");
        await memories.revalidateWatchers([ORDERS]);
      });
      await memories.revalidateWatchers([ORDERS]);
      await drain();
      expect((await memories.explain({ urn: tax })).history.map(({ status }) => status)).toEqual(["VALID"]);
    });

    test("that moved no stamp saves a verdict that it has kept from being saved", async () => {
      const { gms, memories, datahub, tax } = await swept();
      gms.ingest([entry(ORDERS, "status", { removed: true })]);
      freezeAfter(datahub, "read", () => memories.revalidateWatchers([RAW]));
      await memories.revalidateWatchers([ORDERS]);
      await memories.revalidateWatchers([RAW]);
      expect((await memories.explain({ urn: tax })).status).toBe("EXPIRED");
    });

    test("judges a memory whose baseline a person has moved, though the stamp is back at one that was judged", async () => {
      const { gms, memories, change, tax, datahub } = await swept();
      await change(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "BIGINT" }));
      gms.ingest([entry(ORDERS, "datasetProperties", { description: "Orders." })]);
      await memories.confirm({ urn: tax });
      gms.delete(ORDERS, "datasetProperties");
      const read = vi.spyOn(datahub, "read");
      await memories.revalidateWatchers([ORDERS]);
      expect(read.mock.calls.flatMap(([urns]) => [...urns])).toContain(RAW);
    });

    test("for an incident doubts and clears a memory, though the catalog is unchanged", async () => {
      const { memories, ledger, drain, shown, tax } = await swept();
      await memories.setDoubt(ledger, DOUBT, [ORDERS]);
      await drain();
      expect(shown(tax).status).toBe("SUSPECT");
      await memories.liftDoubt(ledger, DOUBT.incident);
      await drain();
      expect(shown(tax).status).toBe("VALID");
    });

    test("for a new job judges the memories on its output, and for the same job again does not", async () => {
      const { gms, memories, datahub, refunds, drain, watching } = await swept();
      gms.ingest([LOAD]);
      await memories.revalidateWatchers([JOB]);
      expect(await watching(refunds)).toContain(RAW);
      await drain();
      const read = vi.spyOn(datahub, "read");
      await memories.revalidateWatchers([JOB]);
      expect(new Set(read.mock.calls.flatMap(([urns]) => [...urns]))).toEqual(new Set([JOB]));
    });
  });

  describe("a sweep after the day's first", () => {
    test("checks no memory if nothing has moved, and all of them a day later or in another version", async () => {
      const { due, ledger } = await swept();
      expect(await due()).toEqual([]);
      await ledger.query("update full_sweeps set at = at - interval '25 hours'");
      expect(await due()).toEqual([ORDERS, REFUNDS]);
      expect(await due()).toEqual([]);
      await ledger.query("update full_sweeps set version = '0.0.1'");
      expect(await due()).toEqual([ORDERS, REFUNDS]);
    });

    test.each([
      ["a table upstream", (gms) => gms.ingest([entry(RAW, "schemaMetadata", schema({ key: "INT" }))])],
      ["a deleted table", (gms) => gms.delete(ORDERS)],
      ["a tag on the document", (gms, urn) => gms.ingest([entry(urn, "globalTags", tags("urn:li:tag:vigil.expired"))])],
      ["removed properties", (gms, urn) => gms.delete(urn, "structuredProperties")],
      ["a soft-deleted document", (gms, urn) => gms.ingest([entry(urn, "status", { removed: true })])],
      ["a lost record", (gms, urn) => gms.delete(resourceUrn("memory", digest(urn)))],
    ])("finds %s with no event, until a check has succeeded", async (_, change) => {
      const { gms, tax, due, sweep } = await swept();
      change(gms, tax);
      expect(await due()).toEqual([ORDERS]);
      expect(await due()).toEqual([ORDERS]);
      // The first mends it, and the second sees that it is mended.
      await sweep();
      await sweep();
      expect(await due()).toEqual([]);
    });

    test("finds a job whose event never came", async () => {
      const { gms, refunds, sweep, due, watching } = await swept();
      gms.ingest([LOAD]);
      await sweep();
      expect(await watching(refunds)).toContain(RAW);
      await sweep();
      expect(await due()).toEqual([]);
    });

    test("finds a verdict whose write was given up on", async () => {
      const { memories, ledger, tax, work, sweep, shown } = await swept();
      await memories.withdrawReports(ledger, [tax], "It is over.");
      await memories.revalidate([tax], "retrace");
      await work.takeAll("publish-outbox");
      await sweep();
      expect(shown(tax).status).toBe("EXPIRED");
    });

    test("writes a lost snapshot again", async () => {
      const { gms, sweep } = await swept();
      const snapshot = gms.urns("platformResource").find((urn) => urn.includes("snapshot"));
      const stored = gms.entity(snapshot);
      gms.delete(snapshot);
      await sweep();
      expect(gms.entity(snapshot)).toEqual(stored);
    });

    test("leaves a page that GMS refuses to the jobs", async () => {
      const { datahub, due } = await swept();
      vi.spyOn(datahub, "read").mockRejectedValueOnce(new GmsError(500, "It failed.", "failed"));
      expect(await due()).toEqual([ORDERS, REFUNDS]);
    });
  });
});
