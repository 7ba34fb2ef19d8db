import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { memoize, omit } from "es-toolkit";
import pLimit from "p-limit";
import pg from "pg";
import { messageOf } from "../../src/base/errors.ts";
import { settingsFor } from "../../src/demo/stage.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { followHistory, VIGIL_ACTOR } from "../stories/history.ts";
import { POLICY_FILE } from "../support/policy.ts";
import { Catalog } from "./catalog.ts";
import { INDEX_LAG } from "./faults.ts";
import { insist } from "./insist.ts";
import { violationsOf } from "./invariants.ts";
import { defineForeignProperty } from "./neighbour.ts";
import { startProxy } from "./proxy.ts";
import { randomFor } from "./random.ts";
import { Replicas } from "./replicas.ts";
import { prepareScript } from "./script.ts";
import { openTopics } from "./topics.ts";
import { WAREHOUSE_TIMEOUT_S } from "./warehouse-hang.ts";

/** An idle daemon still has guards to run and diagnoses to try again, so a violation counts once it has lasted this long. */
const GRACE_MS = 20_000;
const SETTLE_MS = 150_000;

let runs = 0;

async function setScene(servers, { main, faults, seconds }, folder) {
  const group = `chaos${++runs}`;
  const topics = await openTopics(servers.kafka.brokers, group);
  const indexLagMs = faults.some(({ name }) => name === INDEX_LAG) ? 6000 : 200;
  const gms = await startSandbox({
    kafka: servers.kafka.brokers,
    topic: topics.names.changes,
    indexLagMs,
    load: [POLICY_FILE],
  });
  defineForeignProperty(gms);
  const proxy = await startProxy(gms.url);
  // The replicas reach the warehouse through a link, which can be taken away while loads go on.
  const warehouseLink = { target: join(folder, "warehouse"), path: join(folder, "mount") };
  mkdirSync(warehouseLink.target);
  symlinkSync(warehouseLink.target, warehouseLink.path);
  const warehouse = await openSqlite(join(warehouseLink.target, "taxi.db"));
  const settings = {
    ...settingsFor(gms, {
      settings: {
        platform: "sqlite",
        url: `sqlite://${warehouseLink.path}/taxi.db`,
        timeout: `${WAREHOUSE_TIMEOUT_S}s`,
      },
    }),
    // The invariants tell Vigil's writes from those of GMS's hooks by this user.
    datahub: { timeout: "3s", actor: VIGIL_ACTOR },
    guards: { every: "3s", max_gap: "3s" },
    kafka: { brokers: servers.kafka.brokers, group_id: group, session_timeout: "3s", topics: topics.names },
    redis: { url: servers.redis.url },
    postgres: { url: await servers.postgres.freshDatabase() },
  };
  const replicas = new Replicas({ main, folder, proxy, settings });
  const lockOf = memoize(() => pLimit(1));
  return {
    ...{ servers, topics, gms, proxy, warehouse, warehouseLink, replicas, ledgerUrl: settings.postgres.url },
    ...{ pipelines: [], badRecords: [], remarks: [], violations: [], decisions: [], aftermaths: [] },
    setup: { main, folder },
    seconds,
    catalog: new Catalog(gms),
    history: followHistory(gms),
    exclusively: (resource, use) => lockOf(resource)(use),
  };
}

/** Work in the ledger, now or for later, apart from schedules and the runs of guards, which never end. */
async function workLeft({ ledgerUrl }) {
  const client = new pg.Client(ledgerUrl);
  await client.connect();
  const left = client.query(`select handler, count(*) from vigil.due_work
    where (key <> 'tick' or due_at <= now()) and handler not like '%-guards' and key not like 'urn:li:assertion:%@%' group by 1`);
  return (await left.finally(() => client.end())).rows;
}

async function isIdle(scene) {
  await scene.gms.settle();
  const [unread, left] = [await scene.topics.unread(), await workLeft(scene)];
  const { ready, warnings } = await scene.replicas.call("status");
  return unread === 0 && left.length === 0 && ready && warnings.length === 0;
}

/** Nothing here helps the replicas: it waits until every event is read and no work is due, and then judges. */
async function settle(scene) {
  let idleSince: number;
  for (const deadline = Date.now() + SETTLE_MS; Date.now() < deadline; await sleep(300)) {
    if (!(await isIdle(scene).catch(() => false))) continue;
    const violations = await violationsOf(scene);
    idleSince ??= Date.now();
    if (violations.length === 0 || Date.now() - idleSince > GRACE_MS) return violations;
  }
  const { problems, warnings } = await scene.replicas.call("status");
  const left = JSON.stringify([problems, warnings, await workLeft(scene)]);
  return [`settles: ${await scene.topics.unread()} events unread, and ${left}`, ...(await violationsOf(scene))];
}

/** Plays one seed's script under some faults. A run with violations keeps its folder, with the logs and GMS's history. */
export async function runSeed(servers, options) {
  const { seed, seconds, faults } = options;
  const folder = mkdtempSync(join(tmpdir(), `vigil-chaos-${seed}-`));
  const scene = await setScene(servers, options, folder);
  const { replicas, catalog, gms, violations, remarks } = scene;
  const [injected, diary] = [[], []];
  const note = (text) => diary.push(`${new Date().toISOString()} ${text}\n`);
  try {
    await insist("two replicas", async () => {
      const statuses = await Promise.all([0, 1].map((n) => replicas.running[n].call("status", {})));
      if (!statuses.every(({ ready }) => ready)) throw new Error("not ready");
    });
    const steps = await prepareScript(scene, options);
    const blows = faults.map(({ name, at, inject }, n) => ({
      at,
      async run() {
        note(`${name} begins`);
        if ((await inject(scene, randomFor(seed * 100 + n, 3))) !== false) injected.push(name);
        note(`${name} ends`);
      },
    }));
    const outcomes = await Promise.allSettled(
      [...steps, ...blows].map(({ at, run }) => sleep(at * seconds * 1000).then(run)),
    );
    for (const { reason } of outcomes) if (reason) throw reason;
    note("settling");
    violations.push(...(await settle(scene)));
    for (const aftermath of scene.aftermaths) {
      if (violations.length > 0) break;
      note("an aftermath begins");
      await aftermath();
      violations.push(...(await settle(scene)));
    }
  } catch (error) {
    violations.push(`the run broke off: ${messageOf(error)}`);
  }
  await replicas.close();
  const history = await scene.history();
  const lines = history.map((write) => `${JSON.stringify(omit(write, ["record", "previous"]))}\n`);
  writeFileSync(join(folder, "history.jsonl"), lines.join(""));
  writeFileSync(join(folder, "faults.log"), diary.join(""));
  scene.proxy.close();
  await Promise.all([gms.close(), scene.warehouse.close()]);
  await scene.topics.close();
  if (violations.length === 0 || options.violationsExpected) rmSync(folder, { recursive: true });
  else remarks.push(`logs and GMS's history are in ${folder}`);
  const audits = new Set(history.map(({ urn }) => urn).filter((urn) => urn.includes("vigil-audit"))).size;
  return { injected, violations, remarks, memories: catalog.memories.length, changes: catalog.changes, audits };
}
