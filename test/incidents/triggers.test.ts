import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { idleVigil } from "../support/context.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { soon, useTaxis } from "./rig.ts";
import { BLAMED, daysAgo, pointOn, post, reportsOn, stalled, UNMARKED } from "./taxi.ts";

const CLEARED = { verdict: "real_world_anomaly" };

describe.skipIf(!hasPostgres())("triggers", () => {
  const vigil = useTaxis();

  test("duplicate, late and flapping points open one investigation, and a real recovery re-arms it", async () => {
    const { model, staging } = await vigil.pipeline();
    const flapping = [
      [19, 0.15],
      [19, 0.15],
      [20, 0.14],
      [18, 0.05],
      [17, 0.16],
      [21, 0.05],
    ].map(([ago, value]) => pointOn(model, ago, value));
    for (const point of flapping) await vigil.send(point).then(vigil.judged);
    expect(await vigil.diagnoses(model)).toMatchObject([
      { ...CLEARED, status: "open", trigger: { value: 0.15, limits: { above: 0.1 } } },
    ]);

    await vigil.send(...[16, 15, 14].map((ago) => pointOn(model, ago, 0.05)), pointOn(model, 5, 0.2), ...flapping);
    await vigil.judged();
    expect(await vigil.diagnoses(model)).toMatchObject([{ asOf: daysAgo(5), status: "open" }, { status: "resolved" }]);
    await soon(() => expect(reportsOn(vigil.gms, model)).toHaveLength(2));
    expect(await vigil.marks(staging)).toMatchObject(UNMARKED);
  });

  test("a whole history in one batch gives each excursion its own diagnosis", async () => {
    const { incidents, ledger, gms } = await idleVigil(vigil.postgres, { settings: vigil.fleet.settings });
    const { model, staging } = await vigil.fleet.pipeline(gms, stalled(3));
    const history = range(1, 61).map((ago) =>
      parseMetricPoint(pointOn(model, ago, [25, 24, 1].includes(ago) ? 0.15 : 0.05)),
    );
    await incidents.recordMetrics(history);
    await incidents.judge(model);
    for (const { id } of await ledger.query("select id from cases"))
      await incidents.investigate(id, new AbortController().signal);
    expect((await incidents.diagnoses({ model, limit: 10, offset: 0 })).diagnoses).toMatchObject([
      { verdict: "pipeline_failure", culpritUrn: staging, lagDays: 3, status: "open" },
      { ...CLEARED, asOf: daysAgo(25), status: "resolved" },
    ]);
  });

  test("a regression that began before the stall is diagnosed again as it goes on", async () => {
    const { model, staging } = await vigil.pipeline(stalled(2));
    await vigil.send(pointOn(model, 4, 0.15));
    const [first] = await vigil.lists(model, [CLEARED]);
    await vigil.send(pointOn(model, 2, 0.15));
    await vigil.lists(model, [{ id: first.id, culpritUrn: staging }]);
    await vigil.becomes(first.reportUrn, "EXPIRED");
  });

  test("a metric with no rule is judged by its own history", async () => {
    const { model } = await vigil.pipeline();
    await vigil.send(
      ...range(30, 2, -1).map((ago) => pointOn(model, ago, 0.9 + (ago % 3) / 200, "auc")),
      pointOn(model, 2, 0.999, "auc"),
    );
    await vigil.judged();
    expect(await vigil.diagnoses(model)).toEqual([]);
    await vigil.send(pointOn(model, 1, 0.6, "auc"));
    await vigil.lists(model, [{ trigger: { metric: "auc", value: 0.6, limits: { source: "baseline", above: null } } }]);
  });

  test("a model's onlineMetrics are points, whether dated or not", async () => {
    const { models, properties, staging } = await vigil.pipeline(stalled(4), { models: 2 });
    const prose = { name: "notes", value: "looks fine" };
    for (const [n, stamp] of [{}, { createdAt: Date.now() }].entries()) {
      const onlineMetrics = [prose, { name: "mape", value: "0.17", ...stamp }];
      vigil.write(models[n], "mlModelProperties", { ...properties, onlineMetrics });
      await vigil.lists(models[n], [{ culpritUrn: staging, trigger: { value: 0.17 } }]);
    }
  });

  test("alerts from one rule share an investigation until they resolve", async () => {
    const { model } = await vigil.pipeline();
    const labels = { alertname: "HighError", model_urn: model };
    const notify = (status, ago, ...fingerprints) => {
      const alerts = fingerprints.map((fingerprint) => ({
        status,
        labels,
        fingerprint,
        startsAt: `${daysAgo(ago)}T09:00:00Z`,
      }));
      return post(vigil.daemon, "/api/alerts", { version: "4", alerts }).then(vigil.judged);
    };
    await notify("resolved", 9, "never-fired");
    await notify("firing", 3, "eu", "us");
    await notify("firing", 3, "eu", "us");
    await notify("resolved", 3, "eu");
    expect(await vigil.diagnoses(model)).toMatchObject([{ ...CLEARED, status: "open", trigger: { kind: "alert" } }]);
    await notify("resolved", 3, "us");
    await notify("firing", 3, "us");
    await notify("firing", 1, "eu");
    expect(await vigil.diagnoses(model)).toMatchObject([{ status: "open" }, { status: "resolved" }]);
  });

  test("metrics for an unknown model are one dead letter, create nothing, and count once it is ingested", async () => {
    const { properties, staging } = await vigil.pipeline(stalled(3));
    const ghost = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,ghost,PROD)";
    await vigil.send(...[0.05, 0.05, 0.15].map((value, n) => pointOn(ghost, 3 - n, value)));
    const [letter] = await soon(async () => {
      const { deadLetters } = await vigil.call("deadLetters");
      expect(deadLetters).toMatchObject([{ key: ghost, cause: expect.stringContaining("DataHub does not have") }]);
      return deadLetters;
    });
    expect(vigil.gms.urns().filter((urn) => JSON.stringify([urn, vigil.gms.entity(urn)]).includes("ghost"))).toEqual(
      [],
    );
    vigil.write(ghost, "mlModelProperties", properties);
    await vigil.call("retryDeadLetter", { id: letter.id });
    await vigil.shows(staging, BLAMED);
  });
});
