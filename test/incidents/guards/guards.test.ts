import { describe, expect, test } from "vitest";
import { hasPostgres } from "../../support/services/postgres.ts";
import { vigil as cli } from "../../support/vigil.ts";
import { soon, useTaxis } from "../rig.ts";
import { BLAMED, moreRuns, nulled, pointOn, RECOVERED, reportsOn, stalled } from "../taxi.ts";

describe.skipIf(!hasPostgres())("guards", () => {
  const vigil = useTaxis();
  const guard = (...args) => cli(["guard", ...args, "--config", vigil.daemon.config]);
  const guardOn = async (table) => (await vigil.call("guards")).guards.find(({ tableUrn }) => tableUrn === table);

  test("watched tables pass with evidence, and when two fail only the culprit gets an incident", async () => {
    const { model, raw, staging, mart, load } = await vigil.pipeline();
    expect((await guard("watch", model)).stdout).toMatch(/Guarding 3 tables[\s\S]*passing +daily/);
    const { runs } = await vigil.shows(raw, { last: "SUCCESS", states: [] });
    expect(runs[0].nativeResults).toEqual({ hours_since_last_load: expect.any(String), threshold_hours: "48" });

    load(stalled(3));
    await vigil.shows(staging, BLAMED);
    await soon(async () => expect(await guardOn(mart)).toMatchObject({ state: "failing", symptomOf: [staging] }));
    await moreRuns(vigil.gms, mart);
    expect(await vigil.marks(mart)).toMatchObject({ last: "FAILURE", tags: [], states: [], notes: [] });
    const [found] = await vigil.lists(model, [{ subjectUrn: staging, trigger: { kind: "guard" } }]);
    expect(reportsOn(vigil.gms, model)).toEqual([found.reportUrn]);
    expect((await guard("list", "--state", "failing")).stdout).toMatch(/symptom of .*staging[\s\S]*failing, incident/);

    load();
    await vigil.shows(staging, RECOVERED);
    await vigil.shows(mart, { last: "SUCCESS", states: [] });
    expect((await vigil.call("removeGuard", { urn: model })).removed).toEqual([mart, raw]);
    await vigil.shows(mart, { assertions: [{ removed: true }] });
  });

  test("a symptom that outlives its culprit becomes one", async () => {
    const { model, staging, mart, run } = await vigil.pipeline(stalled(3));
    await vigil.call("watch", { urn: model });
    await vigil.shows(staging, BLAMED);
    run("DELETE FROM staging; INSERT INTO staging SELECT * FROM raw");
    await vigil.shows(staging, RECOVERED);
    await vigil.shows(mart, BLAMED);
  });

  test("a table that cannot be probed is an error, which neither resolves nor raises anything", async () => {
    const { model, raw, staging, run } = await vigil.pipeline(stalled(3));
    await vigil.call("watch", { urn: model });
    await vigil.shows(staging, BLAMED);
    run("ALTER TABLE staging RENAME TO away; ALTER TABLE raw RENAME TO gone");
    await vigil.shows(staging, { ...BLAMED, last: "ERROR" });
    await vigil.shows(raw, { last: "ERROR", states: [], tags: [] });
    expect(await guard("accept", staging)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("cannot be accepted"),
    });
    run("ALTER TABLE away RENAME TO staging; ALTER TABLE gone RENAME TO raw");
    await vigil.shows(staging, BLAMED);
  });

  test("a lasting fault does not become normal until someone accepts it", async () => {
    const { model, staging, load } = await vigil.pipeline();
    await vigil.call("watch", { urn: model });
    await moreRuns(vigil.gms, staging, 1);
    // Learned afresh, a history in which the column is always null would show nothing wrong.
    load(nulled(60));
    await vigil.shows(staging, BLAMED);
    await moreRuns(vigil.gms, staging);
    expect(await guardOn(staging)).toMatchObject({ state: "failing", failureClass: "null_spike" });
    expect((await guard("accept", staging)).stdout).toContain("is accepted");
    await moreRuns(vigil.gms, staging, 3);
    expect(await vigil.marks(staging)).toMatchObject({
      ...RECOVERED,
      incidents: [{ status: { message: expect.stringContaining("accepted") } }],
    });
  });

  test("a stall can be accepted, even one that is only owed", async () => {
    const { model, staging } = await vigil.pipeline(stalled(1));
    await vigil.send(pointOn(model, 1, 0.15));
    await vigil.shows(staging, BLAMED);
    expect(await vigil.call("acceptGuard", { urn: staging })).toMatchObject({ state: "passing", incidentUrn: null });
    expect(await vigil.call("diagnose", { urn: model })).toMatchObject({ culpritUrn: null });
  });

  test.each([
    ["acceptGuard", "SUCCESS"],
    ["removeGuard", "FAILURE"],
  ])("after %s on a culprit, its symptom raises nothing", async (decision, last) => {
    const { model, staging, mart } = await vigil.pipeline(stalled(3));
    await vigil.call("watch", { urn: model });
    await vigil.shows(staging, BLAMED);
    await soon(async () => expect((await guardOn(mart)).symptomOf).toEqual([staging]));
    await vigil.call(decision, { urn: staging });
    await moreRuns(vigil.gms, mart, 3);
    expect(await vigil.marks(staging)).toMatchObject(RECOVERED);
    expect(await vigil.marks(mart)).toMatchObject({ last, states: [] });
  });

  test("what cannot be guarded is refused in one line", async () => {
    const bare = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,bare,PROD)";
    await expect(vigil.call("watch", { urn: bare })).rejects.toThrow("DataHub has no urn");
    vigil.write(bare, "mlModelProperties", {});
    await expect(vigil.call("watch", { urn: bare })).rejects.toThrow("nothing to guard");
    await expect(vigil.call("watch", { urn: vigil.table() })).rejects.toThrow("no connection serves");
    await expect(vigil.call("removeGuard", { urn: bare })).rejects.toThrow("there is no guard");
  });
});
