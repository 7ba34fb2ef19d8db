import { once } from "node:events";
import { createServer } from "node:net";
import { range } from "es-toolkit";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon } from "../support/vigil.ts";
import { BLAMED, marksOn, moreRuns, pointOn, post, stalled, taxiFleet } from "./taxi.ts";

describe.skipIf(!hasPostgres())("a warehouse in trouble", { timeout: 180_000 }, () => {
  async function server() {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    return postgres;
  }

  test("that has hung holds up no diagnosis or guard on another, and status names it", async () => {
    const sockets = [];
    const silent = createServer((socket) => sockets.push(socket.on("error", () => {}))).listen(0, "127.0.0.1");
    await once(silent, "listening");
    const [fleet, gms, postgres] = [taxiFleet(), await startSandbox(), await server()];
    const hung = {
      platform: "postgres",
      url: `postgres://vigil@127.0.0.1:${silent.address().port}/shop`,
      timeout: "5s",
    };
    const daemon = await spawnDaemon({
      ...fleet.settings,
      warehouses: [...fleet.settings.warehouses, hung],
      datahub: { server: gms.url },
      postgres: { url: postgres.url },
    });
    onTestFinished(async () => {
      await daemon.stop("SIGKILL");
      silent.close();
      await gms.close();
    });
    // One after another, their probes would take five minutes.
    const models = range(20).map((n) => {
      const tables = range(12).map((m) => datasetUrn("postgres", `shop.public.t${n}_${m}`));
      const [feature, model] = [
        `urn:li:mlFeature:(hung,f${n})`,
        `urn:li:mlModel:(urn:li:dataPlatform:mlflow,m${n},PROD)`,
      ];
      gms.ingest([
        ...tables.map((urn) => entry(urn, "schemaMetadata", schema({ id: "INT" }))),
        entry(feature, "mlFeatureProperties", { sources: tables }),
        entry(model, "mlModelProperties", { mlFeatures: [feature] }),
      ]);
      return model;
    });
    const { model, staging } = await fleet.pipeline(gms, stalled(3));
    for (const one of models) await post(daemon, "/api/metrics", pointOn(one, 1, 0.15));
    await eventually(() => sockets.length > 0);
    await daemon.call("watch", { urn: models[0] });
    await post(daemon, "/api/metrics", pointOn(model, 1, 0.15));
    await vi.waitFor(async () => expect(await marksOn(gms, staging)).toMatchObject(BLAMED), { timeout: 60_000 });
    await moreRuns(gms, staging, 3);
    await eventually(async () => (await daemon.call("diagnoses", { model: models[0] })).diagnoses.length > 0);
    expect((await daemon.call("diagnoses", { model: models[0] })).diagnoses).toMatchObject([
      { verdict: "inconclusive", retrying: true },
    ]);
    expect(await daemon.call("status", {})).toMatchObject({
      ready: true,
      deadLetters: 0,
      warnings: ["the postgres warehouse is not answering"],
    });
  });

  test("that refuses a table for good is asked about ten times on the first day", async () => {
    const fleet = taxiFleet();
    const { gms, incidents, ledger, warehouses } = await idleVigil(await server(), { settings: fleet.settings });
    const { model, staging, run } = await fleet.pipeline(gms);
    run("DROP TABLE staging");
    await incidents.recordMetrics([parseMetricPoint(pointOn(model, 1, 0.15))]);
    await incidents.judge(model);
    const reads = vi.spyOn(warehouses, "read");
    const [{ now }, { signal }] = [Date, new AbortController()];
    let ahead = 0;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + ahead);
    onTestFinished(() => clock.mockRestore());
    const takeDue = `delete from due_work where handler = 'diagnose'
      returning key, greatest(0, extract(epoch from due_at - now()) * 1000)::float8 as ms`;
    for (const _hour of range(24)) {
      for (let [due] = await ledger.query(takeDue); due; [due] = await ledger.query(takeDue)) {
        ahead += Math.round(due.ms);
        await incidents.investigate(due.key, signal);
      }
      ahead += 3_600_000;
      await incidents.sweep(signal);
    }
    const attempts = reads.mock.calls.filter(([urn]) => urn === staging).length;
    expect(attempts).toBeGreaterThan(5);
    expect(attempts).toBeLessThanOrEqual(12);
  });
});
