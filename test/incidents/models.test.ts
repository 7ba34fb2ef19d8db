import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { linkUrnOf } from "../../src/datahub/links.ts";
import { entry } from "../support/catalog.ts";
import { deploymentUrn, groupUrn, modelUrn, version } from "../support/models.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { vigil as cli, scratchFolder } from "../support/vigil.ts";
import { soon, useTaxis } from "./rig.ts";
import { BLAMED, daysAgo, pointOn, post, reportsOn, stalled } from "./taxi.ts";

describe.skipIf(!hasPostgres())("models by name, across retrains", () => {
  const rules = [
    { metric: "mape", model: "ruled", above: 0.1 },
    { metric: "error", model: "quotes", above: 0.1 },
  ];
  const vigil = useTaxis({ settings: { metrics: { rules }, guards: {} } });
  const run = (...args) => cli([...args, "--config", vigil.daemon.config]);
  const register = (...args) => {
    vigil.gms.ingest(version(...args));
    return vigil.gms.settle();
  };
  const guarded = async () => (await vigil.call("guards")).guards.map(({ tableUrn }) => tableUrn).sort();

  test("a model with no lineage is linked, diagnosed, listed and unlinked without a URN", async () => {
    const { name, staging, mart } = await vigil.pipeline(stalled(3));
    await register("fares", 1);
    expect((await run("diagnose", "fares")).stdout).toContain('"vigil link fares TABLE…"');
    const vague = await run("link", "fares", `${name}.mart`, "nothing");
    expect([vague.code, vague.stderr]).toEqual([1, expect.stringContaining("no table named nothing")]);
    expect(vigil.gms.entity(linkUrnOf(groupUrn("fares")))).toBeUndefined();

    const linked = `fares (every version) reads:\n  ${name}.main.mart (sqlite)\n`;
    expect((await run("link", "fares_1", `${name}.mart`)).stdout).toBe(linked);
    await register("fares", 2);
    const diagnosis = JSON.parse((await run("diagnose", "fares", "--json")).stdout);
    expect(diagnosis).toMatchObject({ culpritUrn: staging, serving: [{ urn: modelUrn("fares_2") }] });
    await soon(() => {
      const { dataProcessInstanceInput: input, dataProcessInstanceOutput: output } = vigil.gms.entity(
        linkUrnOf(groupUrn("fares")),
      );
      const edges = [...input.inputEdges, ...output.outputEdges].map(({ destinationUrn }) => destinationUrn);
      expect(edges).toEqual([mart, modelUrn("fares_1"), modelUrn("fares_2")]);
    });

    expect((await run("link")).stdout).toBe(linked);
    expect((await run("link", "fares", "raw", "--remove")).stderr).toContain("is not linked to raw");
    expect((await run("link", "fares", "mart", "--remove")).stdout).toContain("no longer linked");
    expect((await run("link", "fares_2")).stdout).toContain("No links.");
  });

  test("a baseline and an investigation last through retrains", async () => {
    const { feature, staging } = await vigil.pipeline(stalled(3));
    await register("eta", 1, { mlFeatures: [feature] });
    await vigil.send(...range(20, 2, -1).map((ago) => pointOn("eta", ago, 0.05 + (ago % 3) / 1000)));
    await register("eta", 2, { mlFeatures: [feature] });
    const { modelUrn: model, ...bad } = pointOn("eta", 2, 0.5);
    await vigil.send({ model, ...bad });
    const trigger = { value: 0.5, limits: { source: "baseline" } };
    const [{ id, reportUrn }] = await vigil.lists("eta", [
      { subjectUrn: groupUrn("eta"), culpritUrn: staging, trigger },
    ]);
    await vigil.lists("eta_2", [{ id }]);
    await vigil.shows(staging, BLAMED);
    await soon(() => expect(reportsOn(vigil.gms, modelUrn("eta_2"))).toEqual([reportUrn]));

    await register("eta", 3, { mlFeatures: [feature] });
    await vigil.send(pointOn(groupUrn("eta"), 1, 0.6));
    await vigil.judged();
    await vigil.lists("eta", [{ id }]);
    const { serving, otherModels } = await vigil.call("explainDiagnosis", { id: "eta" });
    expect([serving[0].urn, otherModels.filter((urn) => urn.includes("eta_"))]).toEqual([modelUrn("eta_2"), []]);
    expect((await vigil.call("metricPoints", { model: "eta" })).points).toHaveLength(20);
  });

  test("a deployment's metric is diagnosed, and reported on the version that is deployed", async () => {
    const { feature, staging } = await vigil.pipeline(stalled(3));
    const endpoint = deploymentUrn("quotes");
    vigil.write(endpoint, "mlModelDeploymentProperties", { status: "IN_SERVICE" });
    await register("price", 1, { mlFeatures: [feature], deployments: [endpoint] });
    await register("price", 2);
    await vigil.send(pointOn("quotes", 1, 0.5, "error"));
    const [{ reportUrn }] = await vigil.lists("quotes", [{ subjectUrn: endpoint, culpritUrn: staging }]);
    await soon(() => expect(reportsOn(vigil.gms, modelUrn("price_1"))).toEqual([reportUrn]));
    expect(vigil.shown(reportUrn).status).toBe("VALID");
  });

  test("a watch follows the serving version to new tables, but not to one whose guard was removed", async () => {
    const [first, second] = [await vigil.pipeline(), await vigil.pipeline(stalled(3))];
    await register("tips", 1, { mlFeatures: [first.feature] });
    await vigil.call("watch", { urn: "tips" });
    await vigil.call("removeGuard", { urn: "raw" });
    await register("tips", 2, { mlFeatures: [first.feature, second.feature] });
    const wanted = [first.mart, first.staging, second.mart, second.raw, second.staging].sort();
    await soon(async () => expect(await guarded()).toEqual(wanted));
    await vigil.lists("tips", [{ culpritUrn: second.staging, trigger: { kind: "guard" } }]);

    const candidates = [first.mart, second.mart];
    await expect(vigil.call("acceptGuard", { urn: "mart" })).rejects.toMatchObject({ candidates });
    expect((await vigil.call("removeGuard", { urn: "tips" })).removed).toContain(first.mart);
  });

  test("a name that fits no model, or several, is refused at once", async () => {
    const twins = [groupUrn("twin", "mlflow", "DEV"), groupUrn("twin")];
    vigil.gms.ingest(twins.map((urn) => entry(urn, "status", {})));
    await vigil.gms.settle();
    await expect(vigil.send(pointOn("twin", 1, 1))).rejects.toThrow(JSON.stringify(twins));
    await expect(vigil.send(pointOn("nobody", 1, 1))).rejects.toThrow("named nobody");
    await expect(vigil.diagnoses("twin")).rejects.toMatchObject({ candidates: twins });
  });

  test("alerts that name a model before it is ingested are kept, and judged on a retry", async () => {
    const { feature, staging } = await vigil.pipeline(stalled(3));
    const labels = { alertname: "HighError", model_urn: "late" };
    await post(vigil.daemon, "/api/alerts", { alerts: [{ status: "firing", labels, startsAt: new Date() }] });
    const { id } = await soon(async () => {
      const letter = (await vigil.call("deadLetters")).deadLetters.find(({ key }) => key === "late");
      expect(letter.cause).toContain("named late");
      return letter;
    });
    await register("late", 1, { mlFeatures: [feature] });
    await vigil.call("retryDeadLetter", { id });
    await vigil.lists("late", [{ culpritUrn: staging, trigger: { kind: "alert" } }]);
  });

  test("a rule that names a group judges its versions' points, in a replay too", async () => {
    const { feature } = await vigil.pipeline();
    await register("ruled", 1, { mlFeatures: [feature] });
    await vigil.send(pointOn("ruled_1", 1, 0.2));
    await vigil.lists("ruled_1", [{ verdict: "real_world_anomaly", trigger: { limits: { above: 0.1 } } }]);
    const file = join(scratchFolder(), "points.json");
    const points = [pointOn("ruled", 2, 0.05), pointOn(groupUrn("ruled"), 1, 0.2), pointOn("deleted", 2, 9)];
    writeFileSync(file, JSON.stringify(points));
    const { stdout } = await run(
      "replay",
      "ruled",
      "--from",
      daysAgo(2),
      "--to",
      daysAgo(1),
      "--metrics",
      file,
      "--json",
    );
    expect(JSON.parse(stdout).days.map(({ alarm }) => alarm)).toEqual([false, true]);
  });
});
