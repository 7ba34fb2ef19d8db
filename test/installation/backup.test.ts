import { describe, expect, onTestFinished, test } from "vitest";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { Installation } from "../../src/installation/installation.ts";
import { possibleLag } from "../../src/installation/store.ts";
import { steppedVigil, usePostgres } from "../incidents/stepped.ts";
import { BLAMED, marksOn, pointOn, RECOVERED, stalled, taxiFleet } from "../incidents/taxi.ts";
import { followHistory } from "../stories/history.ts";
import { backUp } from "../support/backup.ts";
import { documentInfo, entry, schema, shown } from "../support/catalog.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually } from "../support/vigil.ts";
import { wipe } from "../support/wipe.ts";
import { catchUp, drain, ORDERS, REFUNDS, SHOP, shop, sweep } from "./rig.ts";

// A catch-up follows every restore. A job that is running meanwhile must find out record by record.
const WAYS = [
  ["at start", catchUp],
  ["unnoticed", async () => {}],
];

describe.skipIf(!hasPostgres())("a ledger restored from an old backup", () => {
  const postgres = usePostgres();

  test.each(WAYS)("%s, it undoes nothing that happened to memories since", async (_, notice) => {
    const vigil = await shop(postgres);
    const { gms, memories, record, change, served } = vigil;
    const [secret, old, edited] = [
      await record("A zebra secret."),
      await record("Amounts are dollars.", REFUNDS),
      await record("Okapis, first draft."),
    ];
    const restore = await backUp(vigil.config.postgres.url);
    await memories.forget({ urn: secret });
    await change(REFUNDS, "status", { removed: true });
    await record("Amounts are cents.", ORDERS, { supersedes: old });
    await change(REFUNDS, "status", { removed: false });
    await change(edited, "documentInfo", {
      ...gms.entity(edited).documentInfo,
      contents: { text: "Okapis, by a person." },
    });
    await change(ORDERS, "deprecation", { deprecated: true, note: "", actor: "urn:li:corpuser:etl" });
    await change(ORDERS, "status", { removed: true });
    const history = followHistory(gms);
    const [before, written] = [await memories.list({ limit: 10, offset: 0, reveal: true }), (await history()).length];

    await restore();
    await notice(vigil);
    expect(await served("dollars zebra okapis")).toEqual([]);
    await vigil.sweep();
    expect(await memories.list({ limit: 10, offset: 0, reveal: true })).toEqual(before);
    expect((await history()).slice(written).map(({ urn, aspect }) => [urn, aspect])).toEqual([]);
    await change(ORDERS, "status", { removed: false });
    expect(await served("amounts zebra okapis")).toEqual(["Amounts are cents.", "Okapis, by a person."]);
    expect(await vigil.everything()).not.toContain("zebra");
  });

  async function started(vigil, checkMs) {
    const hooks = { catchUp: () => catchUp(vigil), sweep: async () => {} };
    const installation = new Installation(vigil.context, hooks, checkMs);
    onTestFinished(() => installation.stop());
    await installation.start();
  }

  const NEVER_MS = 3_600_000;
  const isEmpty = async ({ memories }) => (await memories.list({ limit: 0, offset: 0 })).total === 0;

  test.each([
    ["under an idle daemon", 50, (vigil) => eventually(() => isEmpty(vigil))],
    ["before a start", NEVER_MS, (vigil) => started(vigil, NEVER_MS)],
    [
      "just before a write",
      NEVER_MS,
      async (vigil, urn) => {
        await expect(vigil.outbox.publish([urn])).rejects.toThrow("catches up");
        await eventually(() => !vigil.outbox.suspension);
      },
    ],
  ])("%s, with the owner's token, it catches up, so that a wipe undoes no forget", async (_, checkMs, notice) => {
    const vigil = await shop(postgres);
    await started(vigil, checkMs);
    const urn = await vigil.record("A zebra secret.");
    const restore = await backUp(vigil.config.postgres.url);
    await vigil.memories.forget({ urn });
    // A check that reads the ledger meanwhile can deadlock with the restore.
    await eventually(() => restore().then(() => true));
    await notice(vigil, urn);
    await eventually(() => !vigil.outbox.suspension);
    wipe(vigil.gms);
    vigil.gms.ingest(SHOP);
    await vigil.sweep();
    expect(await vigil.served("zebra")).toEqual([]);
    expect(await vigil.everything()).not.toContain("zebra");
  });

  test("a restart of its server is noticed, since a restore of files or a failover looks the same", async () => {
    const server = await startPostgres();
    onTestFinished(server.stop);
    const { ledger } = await shop(server);
    await ledger.query("vacuum (full, freeze) migrations");
    expect(await possibleLag(ledger)).toBeUndefined();
    await server.restart();
    expect(await eventually(() => possibleLag(ledger))).toMatchObject({ newInstance: expect.any(String) });
  });

  test("a verdict that it reaches on its old state does not outrank DataHub's earlier one", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("Tax is in cents.");
    const restore = await backUp(vigil.config.postgres.url);
    await vigil.change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
    await vigil.record("Tax is gone.", ORDERS, { supersedes: urn });
    await restore();
    await vigil.change(ORDERS, "schemaMetadata", schema({ id: "INT", other: "INT" }));
    expect((await vigil.memories.explain({ urn })).supersededBy).not.toBeNull();
  });

  test("forgetting wins over a newer record", async () => {
    const vigil = await shop(postgres);
    const urn = await vigil.record("A zebra secret.");
    const restore = await backUp(vigil.config.postgres.url);
    await vigil.change(ORDERS, "status", { removed: true });
    await restore();
    await vigil.memories.forget({ urn });
    await vigil.drain();
    expect(await vigil.everything()).not.toContain("zebra");
    await expect(vigil.memories.explain({ urn })).rejects.toThrow("not one of");
  });

  test("a document that was adopted again after it was forgotten stays adopted", async () => {
    const vigil = await shop(postgres);
    const urn = "urn:li:document:shared";
    vigil.gms.ingest([entry(urn, "documentInfo", documentInfo("Tax.", { relatedAssets: [{ asset: ORDERS }] }))]);
    await vigil.memories.adopt({ urn, withdraw: false });
    await vigil.memories.forget({ urn });
    const restore = await backUp(vigil.config.postgres.url);
    await vigil.memories.adopt({ urn, withdraw: false });
    await restore();
    await vigil.sweep();
    expect(await vigil.served("tax")).toEqual(["Tax."]);
  });

  async function taxis(staging) {
    const fleet = taxiFleet();
    const vigil = await steppedVigil(postgres, fleet);
    const taxi = await fleet.pipeline(vigil.gms, staging);
    const { urn: memory } = await vigil.memories.record({ title: "Fares", text: "Complete.", dependsOn: [taxi.mart] });
    return { vigil, ...taxi, memory, marks: () => marksOn(vigil.gms, taxi.staging) };
  }

  test.each(WAYS)("%s, it takes up an incident that opened since, and resolves it", async (_, notice) => {
    const { vigil, model, staging, memory, load, marks } = await taxis();
    await vigil.incidents.watch({ urn: model });
    await drain(vigil.context);
    const restore = await backUp(vigil.config.postgres.url);
    load(stalled(3));
    await vigil.send(pointOn(model, 1, 0.15));
    await drain(vigil.context);
    const [{ id, reportUrn }] = await vigil.diagnoses(model);

    await restore();
    await notice(vigil);
    await vigil.outbox.records.verify([memory]);
    await vigil.memories.revalidate([memory], "follow");
    expect((await vigil.memories.explain({ urn: memory })).status).toBe("SUSPECT");
    await sweep(vigil);
    expect(await marks()).toMatchObject(BLAMED);
    expect(await vigil.diagnoses(model)).toContainEqual(expect.objectContaining({ id, state: "blamed" }));
    expect(shown(vigil.gms, memory).status).toBe("SUSPECT");
    load();
    await vigil.runGuards(staging);
    await drain(vigil.context);
    expect(await marks()).toMatchObject(RECOVERED);
    expect([memory, reportUrn].map((urn) => shown(vigil.gms, urn).status)).toEqual(["VALID", "EXPIRED"]);
  });

  test.each(WAYS)("%s, it does not bring back an incident or a report that ended since", async (_, notice) => {
    const { vigil, model, staging, memory, load, marks } = await taxis(stalled(3));
    await vigil.send(pointOn(model, 1, 0.15));
    await drain(vigil.context);
    const restore = await backUp(vigil.config.postgres.url);
    const [{ incidentUrn, reportUrn }] = await vigil.diagnoses(model);
    load();
    await vigil.runGuards(staging);
    await drain(vigil.context);
    vigil.gms.ingest([
      entry(incidentUrn, "incidentInfo", { ...vigil.gms.entity(incidentUrn).incidentInfo, priority: 1 }),
    ]);
    const history = followHistory(vigil.gms);
    const written = (await history()).length;

    await restore();
    await notice(vigil);
    await sweep(vigil);
    expect(await marks()).toMatchObject({ ...RECOVERED, incidents: [{ priority: 1 }] });
    expect([memory, reportUrn].map((urn) => shown(vigil.gms, urn).status)).toEqual(["VALID", "EXPIRED"]);
    const shownAgain = (await history()).slice(written).filter(({ urn }) => [staging, reportUrn, memory].includes(urn));
    expect(shownAgain.filter(({ aspect }) => aspect !== "incidentsSummary")).toEqual([]);
    expect(await vigil.guards()).toMatchObject([{ incidentUrn: null }]);
  });

  test("unnoticed, it files no second report for a diagnosis that was waiting when the backup was taken", async () => {
    const fleet = taxiFleet("waiting");
    const vigil = await steppedVigil(postgres, fleet);
    const { model, run } = await fleet.pipeline(vigil.gms);
    await vigil.incidents.recordMetrics([parseMetricPoint(pointOn(model, 1, 0.15))]);
    await vigil.incidents.judge(model);
    const restore = await backUp(vigil.config.postgres.url);
    await vigil.diagnose();
    const served = vigil.served();
    await restore();
    // With another verdict, a second diagnosis would file a report of its own.
    run("DELETE FROM mart");
    await vigil.diagnose();
    expect([served.length, vigil.served()]).toEqual([1, served]);
  });
});
