import { range } from "es-toolkit";
import { describe, expect, test, vi } from "vitest";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { examine } from "../../src/incidents/examine.ts";
import { createIncidents } from "../../src/incidents/service/incidents.ts";
import { compose } from "../../src/notify/message.ts";
import { entry } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { DAY, HOUR, setClock, steppedVigil, usePostgres } from "./stepped.ts";
import { BLAMED, daysAgo, marksOn, nulled, pointOn, RECOVERED, stalled, taxiFleet, UNMARKED } from "./taxi.ts";

vi.mock("../../src/incidents/examine.ts", { spy: true });

const TODAY = Date.parse(daysAgo(0));
const iso = (time) => new Date(time).toISOString();
const pointNow = (modelUrn, value, metric = "mape") => ({ modelUrn, metric, value, timestamp: iso(Date.now()) });
const good = (model) => [1, 2, 3].map((n) => ({ ...pointNow(model, 0.05), timestamp: iso(Date.now() + n * 1000) }));

describe.skipIf(!hasPostgres())("investigations", () => {
  const postgres = usePostgres();

  /** Starts at nine in the morning. With several pipelines, the first one's model rests on them all. */
  async function start(...stagings) {
    setClock(TODAY + 9 * HOUR);
    const fleet = taxiFleet();
    const vigil = await steppedVigil(postgres, fleet);
    const taxis = [];
    for (const staging of stagings.length > 0 ? stagings : [undefined])
      taxis.push(await fleet.pipeline(vigil.gms, staging));
    const { model } = taxis[0];
    vigil.gms.ingest([entry(model, "mlModelProperties", { mlFeatures: taxis.map(({ feature }) => feature) })]);
    await vigil.gms.settle();
    return { vigil, model, taxis, taxi: taxis[0] };
  }

  const alertOn = (modelUrn, firing) => ({
    kind: "alert",
    modelUrn,
    metric: "HighError",
    eventId: "eu@1",
    timestamp: TODAY + 8 * HOUR,
    firing,
  });

  test.each([
    ["an alert", (vigil, model) => vigil.receive([alertOn(model, true)])],
    ["a single bad point", (vigil, model) => vigil.send(pointNow(model, 0.2))],
  ])("%s is diagnosed again when the missed load falls due", async (_, raise) => {
    const { vigil, model, taxi } = await start(stalled(1));
    await raise(vigil, model);
    const [first] = await vigil.diagnoses(model);
    expect(first).toMatchObject({ state: "cleared", recheckAt: iso(TODAY + DAY) });
    setClock(TODAY + DAY);
    await vigil.diagnose();
    const [second, ...others] = await vigil.diagnoses(model);
    expect([second, others]).toMatchObject([{ id: first.id, state: "blamed" }, []]);
    expect(second.culpritUrn).toBe(taxi.staging);
    expect(vigil.served()).toEqual([second.reportUrn]);
  });

  test("a bad point is diagnosed again when a day that was loaded early falls due, and then no more", async () => {
    const { vigil, model } = await start();
    await vigil.send(pointNow(model, 0.2));
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "cleared", recheckAt: iso(TODAY + DAY) }]);
    setClock(TODAY + DAY);
    await vigil.diagnose();
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "cleared", recheckAt: null }]);
  });

  test("a bad point with no load outstanding is not diagnosed again, and an alert is until it resolves", async () => {
    const { vigil, model, taxis } = await start(undefined, undefined);
    vigil.config.diagnosis.tables.push({ match: "*", delay: 6 * HOUR });
    await vigil.send(pointNow(taxis[1].model, 0.2));
    expect(await vigil.diagnoses(taxis[1].model)).toMatchObject([{ state: "cleared", recheckAt: null }]);
    await vigil.receive([alertOn(model, true)]);
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "cleared", recheckAt: iso(TODAY + 32 * HOUR) }]);
    await vigil.receive([alertOn(model, false)]);
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "closed", status: "resolved", recheckAt: null }]);
  });

  test("after a culprit recovers, the model is not called recovered, and a second fault is diagnosed", async () => {
    const { vigil, model, taxis } = await start(stalled(3), undefined);
    await vigil.send(pointNow(model, 0.2));
    taxis[0].load();
    await vigil.runGuards(taxis[0].staging);
    setClock(TODAY + 10 * HOUR);
    await vigil.send(pointNow(model, 0.2));
    expect(await vigil.diagnoses(model)).toMatchObject([
      { state: "repaired", culpritUrn: taxis[0].staging, recoveredAt: null },
    ]);
    const notices = await vigil.notices();
    expect(notices.map(({ event }) => event)).toEqual(["incident.opened", "incident.resolved"]);
    const group = {
      ...notices[1],
      cause: "c",
      entity: taxis[0].staging,
      count: 1,
      subjects: [model],
      stagedAt: new Date(),
    };
    expect(compose("id", [group], [], { datahub: "http://localhost", vigil: "http://localhost" }).title).toMatch(
      /: 1 model had an upstream incident closed$/,
    );

    taxis[1].load(nulled(3));
    setClock(TODAY + 12 * HOUR);
    await vigil.send(pointNow(model, 0.2));
    const found = await vigil.incidents.explainDiagnosis({ id: model });
    expect(found).toMatchObject({
      state: "blamed",
      culpritUrn: taxis[1].staging,
      earlierIncidents: [{ tableUrn: taxis[0].staging }],
    });
    expect(vigil.served()).toEqual([found.reportUrn]);

    taxis[1].load();
    await vigil.runGuards(taxis[1].staging);
    await vigil.send(...good(model));
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "closed", recoveredAt: expect.any(String) }]);
  });

  test("a fault that the first one hid is found after the repair, with no further point", async () => {
    const { vigil, model, taxi } = await start(stalled(3));
    await vigil.send(pointNow(model, 0.2));
    taxi.run("DELETE FROM staging; INSERT INTO staging SELECT * FROM raw");
    await vigil.runGuards(taxi.staging);
    // The table below is given time to be rebuilt first.
    expect(await marksOn(vigil.gms, taxi.mart)).toMatchObject(UNMARKED);
    setClock(TODAY + 10 * HOUR);
    await vigil.diagnose();
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "blamed", culpritUrn: taxi.mart }]);
  });

  test.each([0, 1])("when culprit %i of two recovers, a new report blames only the other", async (fixed) => {
    const { vigil, model, taxis } = await start(stalled(3), stalled(4));
    const other = taxis[1 - fixed];
    await vigil.send(pointNow(model, 0.2));
    const [both] = await vigil.diagnoses(model);
    taxis[fixed].load();
    await vigil.incidents.runGuards([taxis[fixed].staging]);
    expect(await vigil.diagnoses(model)).toMatchObject([{ status: "open", culpritUrn: other.staging }]);
    await vigil.diagnose();
    const found = await vigil.incidents.explainDiagnosis({ id: both.id });
    expect(found).toMatchObject({ status: "open", culpritUrn: other.staging, otherFaults: [] });
    expect(vigil.served()).toEqual([found.reportUrn]);
    expect(found.reportUrn).not.toBe(both.reportUrn);
    expect(await marksOn(vigil.gms, other.staging)).toMatchObject(BLAMED);
    other.load();
    await vigil.runGuards(other.staging);
    expect(vigil.served()).toEqual([]);
  });

  test("an inconclusive verdict is replaced when its reason changes, and only then", async () => {
    const { vigil, model, taxi } = await start();
    const unserved = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)";
    const restOn = async (...mlFeatures) => {
      vigil.gms.ingest([entry(model, "mlModelProperties", { mlFeatures })]);
      await vigil.gms.settle();
    };
    vigil.gms.ingest([
      entry(unserved, "status", { removed: false }),
      entry(taxi.feature, "mlFeatureProperties", { sources: [unserved] }),
    ]);
    await restOn();
    await vigil.send(pointOn(model, 1, 0.2));
    const [first] = await vigil.diagnoses(model);
    await vigil.sweep();
    expect(await vigil.diagnoses(model)).toMatchObject([{ verdict: "inconclusive", reportUrn: first.reportUrn }]);

    await restOn(taxi.feature);
    setClock(TODAY + 11 * HOUR);
    await vigil.sweep();
    const [second] = await vigil.diagnoses(model);
    expect(second).toMatchObject({ id: first.id, verdict: "inconclusive", summary: expect.stringContaining("orders") });
    expect([vigil.served(), vigil.reports().length]).toEqual([[second.reportUrn], 2]);
  });

  test("a point whose asOf is tomorrow is diagnosed as of its timestamp, and opens no incident", async () => {
    const { vigil, model, taxi } = await start();
    const point = { ...pointNow(model, 0.2), asOf: daysAgo(-1) };
    await vigil.send(point);
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "cleared", asOf: point.timestamp }]);
    expect(await marksOn(vigil.gms, taxi.raw)).toMatchObject(UNMARKED);
  });

  test.each([
    ["has been diagnosed as a symptom", true],
    ["has not yet failed", false],
  ])("accepting a culprit blames no table below it that %s, whenever its guard runs", async (_, diagnosed) => {
    const { vigil, model, taxi } = await start();
    await vigil.incidents.watch({ urn: model });
    taxi.load(nulled(3));
    await vigil.runGuards(taxi.staging, ...(diagnosed ? [taxi.mart] : []));
    // Each commit of the acceptance is followed at once by a run of the symptom's guard, and by any diagnosis.
    const { context } = vigil;
    const transaction = (body) => context.ledger.transaction(body).finally(() => vigil.runGuards(taxi.mart));
    const ledger = Object.assign(Object.create(context.ledger), { transaction });
    await createIncidents({ ...context, reports: context.memories, ledger }).acceptGuard({ urn: taxi.staging });
    await vigil.runGuards(taxi.mart);
    expect(await marksOn(vigil.gms, taxi.staging)).toMatchObject(RECOVERED);
    expect(await marksOn(vigil.gms, taxi.mart)).toMatchObject({ states: [], last: "SUCCESS" });
  });

  test("a removed guard dismisses its diagnosis, and further bad points do not bring it back", async () => {
    const { vigil, model, taxi } = await start(stalled(3));
    await vigil.send(pointOn(model, 2, 0.2));
    await vigil.incidents.removeGuard({ urn: taxi.staging });
    await vigil.send(pointOn(model, 1, 0.2));
    expect(await vigil.incidents.explainDiagnosis({ id: model })).toMatchObject({
      status: "dismissed",
      incidents: [{ closedBy: "removal" }],
    });
    expect((await vigil.notices()).at(-1).reason).toContain("was not seen to recover");
    expect([await vigil.guards(), vigil.served()]).toEqual([[], []]);
  });

  test("a flapping metric leaves only its current report, and pruning withdraws that", async () => {
    const { vigil, model } = await start();
    for (const ago of [20, 16, 12, 8]) {
      await vigil.send(pointOn(model, ago, 0.2));
      await vigil.send(...[1, 2, 3].map((later) => pointOn(model, ago - later, 0.05)));
    }
    await vigil.send(pointOn(model, 2, 0.2));
    const [current] = await vigil.diagnoses(model);
    const recalled = async () => (await vigil.memories.recall({ q: "diagnosis", asset: model, limit: 10 })).memories;
    expect([vigil.reports().length, await recalled()]).toMatchObject([5, [{ urn: current.reportUrn }]]);

    await vigil.prune(new Date(TODAY + 2 * DAY));
    expect([await vigil.diagnoses(model), vigil.served(), await recalled()]).toEqual([[], [], []]);
    await vigil.send(pointOn(model, 1, 0.2));
    const [reopened] = await vigil.diagnoses(model);
    expect([reopened.state, vigil.served()]).toEqual(["cleared", [reopened.reportUrn]]);
  });

  test("100 metrics that regress together share one diagnosis and one report, until the last recovers", async () => {
    const { vigil, model } = await start();
    vigil.config.metrics.rules.push(...range(100).map((n) => ({ metric: `m${n}`, above: 0.1 })));
    const probe = vi.spyOn(vigil.warehouses, "read");
    const points = range(100).map((n) => pointOn(model, 9, 0.2, `m${n}`));
    await vigil.send(...points.slice(0, 90));
    const probes = probe.mock.calls.length;
    for (const point of points.slice(90)) await vigil.send(point);
    expect(await vigil.diagnoses(model)).toMatchObject([{ metrics: { length: 100 } }]);
    expect([vigil.reports().length, (await vigil.notices()).length, probe.mock.calls.length]).toEqual([1, 1, probes]);

    const recovery = (n) => [8, 7, 6].map((ago) => pointOn(model, ago, 0.05, `m${n}`));
    await vigil.send(...range(99).flatMap(recovery));
    expect(vigil.served()).toHaveLength(1);
    // One that regresses days later may have another cause, although the first investigation is still open.
    await vigil.send(pointOn(model, 2, 0.2));
    await vigil.send(...recovery(99));
    expect(await vigil.diagnoses(model)).toMatchObject([{ state: "cleared", metrics: ["mape"] }, { state: "closed" }]);
  });

  test("a diagnosis is told who asked, when the model was last healthy, and which probes are recent enough", async () => {
    const { vigil, model, taxi } = await start();
    const optionsOf = (urn) => examine.mock.calls.findLast(([, subject]) => subject === urn)[4];
    const points = [pointOn(model, 4, 0.05), pointOn(model, 3, 0.05), pointOn(model, 2, 0.2)];
    await vigil.incidents.recordMetrics(points.map((point) => parseMetricPoint(point)));
    await vigil.incidents.judge(model);
    const [{ body }] = await vigil.ledger.query("select body from cases");
    setClock(TODAY + 10 * HOUR);
    await vigil.diagnose();
    const healthyUntil = Date.parse(points[1].timestamp);
    expect(optionsOf(model)).toEqual({ byGuard: false, healthyUntil, probedSince: body.queuedAt });

    taxi.load(stalled(3));
    await vigil.incidents.watch({ urn: taxi.staging });
    await vigil.diagnose();
    expect(optionsOf(taxi.staging)).toMatchObject({ byGuard: true, healthyUntil: undefined });
  });

  test("a diagnosis that opens or joins an incident leaves its baseline on the guard", async () => {
    const { vigil, model, taxi } = await start();
    await vigil.incidents.watch({ urn: model });
    taxi.load(stalled(3));
    const original = (await vi.importActual("../../src/incidents/examine.ts")).examine;
    for (const [mark, urn] of [model, taxi.mart].entries()) {
      examine.mockImplementationOnce(async (...args) => {
        const examination = await original(...args);
        const { check } = examination.culprits.get(taxi.staging);
        check.baseline = { ...check.baseline, mark };
        return examination;
      });
      await vigil.incidents.diagnose({ urn, apply: true });
      const [{ body }] = await vigil.ledger.query("select body from guards where urn = $1", [taxi.staging]);
      expect(body).toMatchObject({ baseline: { mark }, incident: { number: 1, cases: { length: mark + 1 } } });
    }
  });

  test("a passing guard leaves the warehouse alone until a load is due, and goes on when the clock is set back", async () => {
    const { vigil, model } = await start();
    await vigil.tick();
    await vigil.incidents.watch({ urn: model });
    const probe = vi.spyOn(vigil.warehouses, "read");
    for (const hour of range(10, 24)) {
      setClock(TODAY + hour * HOUR);
      await vigil.tick();
    }
    expect(probe).not.toHaveBeenCalled();
    const lastRuns = async () => (await vigil.guards()).map(({ lastRunAt }) => lastRunAt.slice(0, 13));
    setClock(TODAY + DAY);
    await vigil.tick();
    expect(await lastRuns()).toEqual(Array(3).fill(`${daysAgo(-1)}T00`));

    setClock(TODAY - 10 * DAY);
    probe.mockClear();
    await vigil.tick();
    expect(probe).toHaveBeenCalled();
    expect((await vigil.guards()).map(({ nextRunAt }) => nextRunAt.slice(0, 10))).toEqual(Array(3).fill(daysAgo(9)));
  });
});
