import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { createIncidents } from "../../src/incidents/service/incidents.ts";
import { idleVigil } from "../support/context.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon } from "../support/vigil.ts";
import { useTaxis } from "./rig.ts";
import { BLAMED, marksOn, moreRuns, nulled, pointOn, post, RECOVERED, reportsOn, stalled, UNMARKED } from "./taxi.ts";

describe.skipIf(!hasPostgres())("under faults", () => {
  const vigil = useTaxis();

  async function replica() {
    const daemon = await spawnDaemon({
      ...vigil.fleet.settings,
      datahub: { server: vigil.gms.url },
      postgres: { url: vigil.ledger },
    });
    onTestFinished(() => daemon.stop());
    return daemon;
  }

  test("a warehouse that is briefly away leaves no trace", async () => {
    const { model, staging, mart, run } = await vigil.pipeline(stalled(3));
    run("ALTER TABLE staging RENAME TO away");
    await vigil.send(pointOn(model, 1, 0.15));
    await vigil.judged();
    run("ALTER TABLE away RENAME TO staging");
    await vigil.shows(staging, BLAMED);
    expect(await vigil.marks(mart)).toMatchObject(UNMARKED);
    expect(reportsOn(vigil.gms, model)).toHaveLength(1);
  });

  test("verdicts reached during a longer outage are put right when it ends", async () => {
    const [sound, broken] = [await vigil.pipeline(), await vigil.pipeline(stalled(3))];
    for (const { run, model } of [sound, broken]) {
      run("ALTER TABLE staging RENAME TO away");
      await vigil.send(pointOn(model, 1, 0.15));
    }
    const [unsure] = await vigil.lists(sound.model, [{ verdict: "inconclusive", retrying: true }]);
    const [wrong] = await vigil.lists(broken.model, [{ culpritUrn: broken.mart, retrying: true }]);
    await vigil.shows(broken.mart, BLAMED);
    for (const { run } of [sound, broken]) run("ALTER TABLE away RENAME TO staging");
    await vigil.lists(sound.model, [{ id: unsure.id, verdict: "real_world_anomaly", retrying: false }]);
    await vigil.lists(broken.model, [{ id: wrong.id, culpritUrn: broken.staging, retrying: false }]);
    await vigil.shows(broken.staging, BLAMED);
    await vigil.shows(broken.mart, { ...RECOVERED, assertions: [{ removed: true }] });
    for (const { reportUrn } of [unsure, wrong]) await vigil.becomes(reportUrn, "EXPIRED");
  });

  test("an outage of GMS is waited out", async () => {
    const { model, staging } = await vigil.pipeline(stalled(3));
    let refused = Number.POSITIVE_INFINITY;
    const proxy = createServer((request, response) => {
      if (request.url.includes("graphql") && refused++ < 12) return response.writeHead(503).end();
      const { method, headers } = request;
      request.pipe(
        forward(vigil.gms.url + request.url, { method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        ).on("error", () => response.destroy()),
      );
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    onTestFinished(() => void proxy.close().closeAllConnections());
    const datahub = { server: `http://127.0.0.1:${proxy.address().port}` };
    const { context } = await idleVigil(vigil.postgres, { settings: { ...vigil.fleet.settings, datahub } });
    await context.incidents.recordMetrics([parseMetricPoint(pointOn(model, 1, 0.15))]);
    await context.incidents.judge(model);
    const [{ id }] = await context.ledger.query("select id from cases");
    refused = 0;
    const attempt = () => context.incidents.investigate(id, new AbortController().signal);
    await expect(attempt()).rejects.toMatchObject({ name: "UnavailableError" });
    expect(await context.incidents.diagnoses({ limit: 1, offset: 0 })).toMatchObject({ total: 0 });
    await eventually(() => attempt().then(() => true));
    expect((await context.incidents.diagnoses({ limit: 1, offset: 0 })).diagnoses).toMatchObject([
      { culpritUrn: staging },
    ]);
  });

  test("two replicas that both get every point open one of everything", async () => {
    const daemons = [vigil.daemon, await replica()];
    const { models, staging, load } = await vigil.pipeline(stalled(3), { models: 4 });
    await Promise.all(
      daemons.flatMap((daemon) => models.map((model) => post(daemon, "/api/metrics", pointOn(model, 1, 0.15)))),
    );
    await vigil.judged();
    for (const model of models) expect(await vigil.diagnoses(model)).toHaveLength(1);
    await vigil.shows(staging, BLAMED);
    load();
    await vigil.shows(staging, RECOVERED);
    expect(reportsOn(vigil.gms, staging)).toHaveLength(4);
  });

  describe("a replica that freezes between its probes and its commit", () => {
    async function frozenPair(staging) {
      const { context, gms } = await idleVigil(vigil.postgres, { settings: vigil.fleet.settings });
      const taxi = await vigil.fleet.pipeline(gms, staging);
      let [probes, thaw] = [0, () => {}];
      const frozen = new Promise((resolve) => {
        thaw = resolve;
      });
      const read = async (...args) => {
        const result = await context.warehouses.read(...args);
        probes++;
        return frozen.then(() => result);
      };
      const slow = createIncidents({
        ...context,
        reports: context.memories,
        warehouses: { ...context.warehouses, read },
      });
      const marks = async () => {
        await context.outbox.publish((await context.ledger.query("select key from outbox")).map(({ key }) => key));
        return marksOn(gms, taxi.staging);
      };
      return {
        ...taxi,
        quick: context.incidents,
        slow,
        thaw,
        marks,
        probed: (count) => eventually(() => probes >= count),
      };
    }

    test("cannot reopen an incident with old evidence", async () => {
      const { model, staging, load, quick, slow, probed, thaw, marks } = await frozenPair(stalled(3));
      const late = slow.diagnose({ urn: model, apply: true });
      await probed(3);
      await quick.diagnose({ urn: model, apply: true });
      load();
      await quick.runGuards([staging]);
      thaw();
      expect(await late).toMatchObject({ culpritUrn: null });
      expect(await marks()).toMatchObject(RECOVERED);
    });

    test("cannot resolve an incident with an old pass", async () => {
      const { model, staging, load, quick, slow, probed, thaw, marks } = await frozenPair();
      await quick.watch({ urn: model });
      const late = slow.runGuards([staging]);
      await probed(2);
      load(stalled(3));
      await quick.diagnose({ urn: model, apply: true });
      thaw();
      await late;
      expect(await marks()).toMatchObject(BLAMED);
    });
  });

  test("a lost ledger is rebuilt from DataHub: baselines, incidents and doubts carry on, and a replay opens nothing", async () => {
    const { model, staging, mart, load } = await vigil.pipeline();
    const memory = await vigil.record("Revenue is complete.", mart);
    await vigil.call("watch", { urn: staging });
    await moreRuns(vigil.gms, staging, 1);
    load(nulled(60));
    await vigil.shows(staging, BLAMED);
    const points = [pointOn(model, 2, 0.15), pointOn(model, 1, 0.16)];
    await vigil.send(points[0]);
    const before = await vigil.lists(model, [{}, { culpritUrn: staging }]);
    await Promise.all([vigil.becomes(memory, "SUSPECT"), moreRuns(vigil.gms, staging)]);

    await vigil.daemon.stop("SIGKILL");
    await vigil.start({ emptyLedger: true });
    await vigil.send(...points.toReversed());
    await moreRuns(vigil.gms, staging, 3);
    await vigil.lists(model, before);
    expect(await vigil.marks(staging)).toMatchObject(BLAMED);
    expect(await vigil.call("explain", { urn: memory })).toMatchObject({ status: "SUSPECT" });

    load();
    await vigil.shows(staging, RECOVERED);
    await Promise.all([
      vigil.becomes(memory, "VALID"),
      ...before.map(({ reportUrn }) => vigil.becomes(reportUrn, "EXPIRED")),
    ]);
    expect(reportsOn(vigil.gms, model)).toHaveLength(2);
    // The new ledger first waits for an answer from the daemon that was killed.
  }, 180_000);
});
