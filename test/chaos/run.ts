import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { memoize, omit } from "es-toolkit";
import pLimit from "p-limit";
import pg from "pg";
import { messageOf } from "../../src/base/errors.ts";
import { settingsFor } from "../../src/demo/environment.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { followHistory, VIGIL_ACTOR } from "../stories/history.ts";
import { POLICY_FILE } from "../support/policy.ts";
import { Catalog } from "./catalog.ts";
import { INDEX_LAG } from "./faults.ts";
import { violationsOf } from "./invariants.ts";
import { defineForeignProperty } from "./other-writer.ts";
import { startProxy } from "./proxy.ts";
import { randomFor } from "./random.ts";
import { Replicas } from "./replicas.ts";
import { openTopics } from "./topics.ts";
import { waitFor } from "./wait-for.ts";
import { WAREHOUSE_TIMEOUT_S } from "./warehouse-hang.ts";
import { prepareWorkload } from "./workload.ts";

/** An idle daemon still has guards to run and diagnoses to try again, so a violation counts once it has lasted this long. */
const GRACE_MS = 20_000;
const SETTLE_MS = 150_000;

let runs = 0;

/** Starts one seed's sandbox, proxy, warehouse and replicas. Faults, the workload and the invariants share the result. */
async function startHarness(servers, { main, faults, seconds }, folder) {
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
    ...{ pipelines: [], badRecords: [], remarks: [], violations: [], decisions: [], laterPhases: [] },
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

async function isIdle(harness) {
  await harness.gms.settle();
  const [unread, left] = [await harness.topics.unread(), await workLeft(harness)];
  const { ready, warnings } = await harness.replicas.call("status");
  return unread === 0 && left.length === 0 && ready && warnings.length === 0;
}

/** Waits until every event is read and no work is due, and then checks the invariants. It never helps the replicas. */
async function settle(harness) {
  let idleSince: number;
  for (const deadline = Date.now() + SETTLE_MS; Date.now() < deadline; await sleep(300)) {
    if (!(await isIdle(harness).catch(() => false))) continue;
    const violations = await violationsOf(harness);
    idleSince ??= Date.now();
    if (violations.length === 0 || Date.now() - idleSince > GRACE_MS) return violations;
  }
  const { problems, warnings } = await harness.replicas.call("status");
  const left = JSON.stringify([problems, warnings, await workLeft(harness)]);
  return [`settles: ${await harness.topics.unread()} events unread, and ${left}`, ...(await violationsOf(harness))];
}

/** Plays one seed's workload under some faults. A run with violations keeps its folder, with the logs and GMS's history. */
export async function runSeed(servers, options) {
  const { seed, seconds, faults } = options;
  const folder = mkdtempSync(join(tmpdir(), `vigil-chaos-${seed}-`));
  const harness = await startHarness(servers, options, folder);
  const { replicas, catalog, gms, violations, remarks } = harness;
  const [injected, faultLog] = [[], []];
  const note = (text) => faultLog.push(`${new Date().toISOString()} ${text}\n`);
  try {
    await waitFor("two replicas", async () => {
      const statuses = await Promise.all([0, 1].map((n) => replicas.running[n].call("status", {})));
      if (!statuses.every(({ ready }) => ready)) throw new Error("not ready");
    });
    const steps = await prepareWorkload(harness, options);
    const injections = faults.map(({ name, at, inject }, n) => ({
      at,
      async run() {
        note(`${name} begins`);
        if ((await inject(harness, randomFor(seed * 100 + n, 3))) !== false) injected.push(name);
        note(`${name} ends`);
      },
    }));
    const results = await Promise.allSettled(
      [...steps, ...injections].map(({ at, run }) => sleep(at * seconds * 1000).then(run)),
    );
    for (const { reason } of results) if (reason) throw reason;
    note("settling");
    violations.push(...(await settle(harness)));
    for (const phase of harness.laterPhases) {
      if (violations.length > 0) break;
      note("a later phase begins");
      await phase();
      violations.push(...(await settle(harness)));
    }
  } catch (error) {
    violations.push(`the run broke off: ${messageOf(error)}`);
  }
  await replicas.close();
  const history = await harness.history();
  const lines = history.map((write) => `${JSON.stringify(omit(write, ["record", "previous"]))}\n`);
  writeFileSync(join(folder, "history.jsonl"), lines.join(""));
  writeFileSync(join(folder, "faults.log"), faultLog.join(""));
  harness.proxy.close();
  await Promise.all([gms.close(), harness.warehouse.close()]);
  await harness.topics.close();
  if (violations.length === 0 || options.violationsExpected) rmSync(folder, { recursive: true });
  else remarks.push(`logs and GMS's history are in ${folder}`);
  const audits = new Set(history.map(({ urn }) => urn).filter((urn) => urn.includes("vigil-audit"))).size;
  return { injected, violations, remarks, memories: catalog.memories.length, changes: catalog.changes, audits };
}
