import { describe, expect, test } from "vitest";
import { DIAGNOSIS_OPERATIONS } from "../../src/incidents/api.ts";
import { noteUrnOf } from "../../src/incidents/guards/write-back.ts";
import { entry } from "../support/catalog.ts";
import { firstVersionLedger, readCapture } from "../support/first-version.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { DAY, HOUR, setClock, steppedVigil, usePostgres } from "./stepped.ts";

// The file holds the ledger rows and DataHub aspects that version 0.1.0 stored for three taxi pipelines:
//   broken:  a regression with an open incident.
//   sound:   a regression that was pruned, one that has recovered, and an alert that is firing. Each has a served report.
//   removed: a regression whose culprit's guard was removed.
const { capturedAt, rows: ROWS, aspects } = readCapture(new URL("version-0.1.0.jsonl", import.meta.url));

describe.skipIf(!hasPostgres())("what version 0.1.0 stored", () => {
  const postgres = usePostgres();

  const oldLedger = () => firstVersionLedger(postgres, ROWS);

  async function start(server) {
    // The taxi tables end on the day before their module is first loaded.
    setClock(capturedAt + HOUR);
    const taxi = await import("./taxi.ts");
    const fleet = taxi.taxiFleet();
    const vigil = await steppedVigil(server, fleet);
    const broken = await fleet.pipeline(vigil.gms, taxi.stalled(3));
    const sound = await fleet.pipeline(vigil.gms);
    const removed = await fleet.pipeline(vigil.gms, taxi.stalled(3));
    vigil.gms.ingest(aspects);
    await vigil.gms.settle();
    return { ...taxi, vigil, broken, sound, removed };
  }

  test("is listed whole before any sweep, and its delayed work is kept", async () => {
    const { vigil, broken, sound, removed } = await start({ freshDatabase: oldLedger });
    const listed = await vigil.incidents.diagnoses({ limit: 50, offset: 0 });
    expect(DIAGNOSIS_OPERATIONS.diagnoses.output.parse(listed)).toEqual(listed);
    for (const { row } of ROWS.filter(({ table }) => table === "cases")) {
      const { status: _, ...unchanged } = row.listed;
      expect(listed.diagnoses.find(({ id }) => id === row.id)).toMatchObject(unchanged);
      expect(await vigil.incidents.explainDiagnosis({ id: row.id })).toMatchObject(row.body.outcome.diagnosis);
    }
    expect(await vigil.diagnoses(broken.model)).toMatchObject([{ state: "blamed", metrics: ["mape"] }]);
    expect(await vigil.diagnoses(removed.model)).toMatchObject([{ state: "closed", status: "dismissed" }]);
    const [alert] = await vigil.diagnoses(sound.model);
    expect(await vigil.ledger.query("select handler, key from due_work order by 1")).toEqual([
      { handler: "diagnose", key: alert.id },
      { handler: "send-notifications", key: "webhook:models" },
    ]);
    expect(await vigil.guards()).toMatchObject([{ tableUrn: broken.staging, state: "failing" }]);
    expect(await vigil.diagnoses(broken.staging)).toMatchObject([{ subjectUrn: broken.model }]);
    expect(await vigil.incidents.explainGuard({ urn: broken.staging, limit: 50, offset: 0 })).toMatchObject({
      guard: { failingSince: expect.any(String) },
      runs: [{ state: "failing" }],
      incidents: [{ resolvedAt: null, diagnosisIds: [expect.any(String)] }],
    });
  });

  test.each([
    ["from its ledger", { freshDatabase: oldLedger }],
    ["from DataHub alone", postgres],
  ])("carries on %s", async (_, server) => {
    const { vigil, broken, sound, pointOn, marksOn, BLAMED, RECOVERED } = await start(server);
    await vigil.sweep();
    await vigil.tick();
    await vigil.send({ ...pointOn(broken.model, 1, 0.3), timestamp: new Date().toISOString() });
    const [[blamed], [alert, recovered]] = [await vigil.diagnoses(broken.model), await vigil.diagnoses(sound.model)];
    expect([blamed.state, alert.state, recovered.state]).toEqual(["blamed", "cleared", "closed"]);
    expect(await marksOn(vigil.gms, broken.staging)).toMatchObject(BLAMED);
    expect(vigil.served()).toEqual(expect.arrayContaining([blamed.reportUrn, alert.reportUrn]));
    expect(vigil.served()).not.toContain(recovered.reportUrn);

    broken.load();
    setClock(capturedAt + 2 * HOUR);
    await vigil.tick();
    expect(await marksOn(vigil.gms, broken.staging)).toMatchObject(RECOVERED);
    expect(await vigil.diagnoses(broken.model)).toMatchObject([{ id: blamed.id, state: "repaired" }]);
    expect(vigil.served()).not.toContain(blamed.reportUrn);
  });

  test("loses the notes of its resolved incidents, and keeps that of the open one", async () => {
    const { vigil, broken, removed } = await start({ freshDatabase: oldLedger });
    const { target: _, ...detached } = vigil.gms.entity(noteUrnOf(broken.staging, 1)).postInfo;
    vigil.gms.ingest([entry(noteUrnOf(removed.staging, 1), "postInfo", detached)]);
    await vigil.sweep();
    expect(vigil.gms.urns("post").map((urn) => vigil.gms.entity(urn).postInfo.target)).toEqual([broken.staging]);
  });

  test("loses the report that outlived its pruned investigation", async () => {
    const { vigil, broken, sound } = await start({ freshDatabase: oldLedger });
    await vigil.sweep();
    const current = [(await vigil.diagnoses(broken.model))[0], (await vigil.diagnoses(sound.model))[0]];
    expect(vigil.served()).toHaveLength(3);
    await vigil.ledger.query("update cases set changed_at = $1", [new Date(capturedAt + 2 * DAY)]);
    await vigil.prune(new Date(capturedAt + DAY));
    expect(vigil.served().sort()).toEqual(current.map(({ reportUrn }) => reportUrn).sort());
  });

  test("loses old runs and resolved incidents, and keeps an open one", async () => {
    const { vigil, broken, removed } = await start({ freshDatabase: oldLedger });
    const historyOf = (urn) => vigil.incidents.explainGuard({ urn, limit: 50, offset: 0 });
    expect(await historyOf(removed.staging)).toMatchObject({ guard: null, incidents: [{ closedBy: "removal" }] });
    await vigil.prune(new Date(capturedAt + DAY));
    expect(await historyOf(broken.staging)).toMatchObject({ totalRuns: 0, incidents: [{ resolvedAt: null }] });
    expect(await historyOf(removed.staging)).toMatchObject({ incidents: [] });
  });
});
