import { expect, onTestFinished, test, vi } from "vitest";
import { parseConfig } from "../../../src/config/load.ts";
import { proveRecording } from "../../../src/memory/checks/prove.ts";
import { newMemory } from "../../../src/memory/model.ts";
import { CatalogView } from "../../../src/memory/rules/catalog-view.ts";
import { snapshotOf } from "../../../src/memory/rules/snapshot.ts";
import { loadParser } from "../../../src/sql/parse.ts";
import { dialect } from "../../../src/warehouse/engines/sqlite.ts";
import { openWarehouses } from "../../../src/warehouse/warehouses.ts";
import { ACTIVE, DRIVERS } from "./rig.ts";

test("slow checks leave room for probes, and recording stops waiting for them and sends none late", async () => {
  await loadParser();
  const waiting = [];
  const engine = {
    dialect,
    describe: async () => ({ path: ["drivers"], columns: [] }),
    query: (sql) => (sql === "probe" ? Promise.resolve([[7]]) : new Promise((answer) => waiting.push(answer))),
    close: async () => {},
  };
  const config = parseConfig({
    warehouses: [{ platform: "sqlite", url: "sqlite://unused", allow_checks: true, concurrency: 2 }],
  });
  const warehouses = openWarehouses(config, { sqlite: async () => ({ connect: () => engine }) });
  const services = { config, warehouses, ledger: { query: async () => [] } };
  const view = new CatalogView([snapshotOf(DRIVERS, { urn: DRIVERS, aspects: {} })]);
  const memory = newMemory({ urn: "urn:li:document:slow", dependsOn: [DRIVERS] }, 0);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());

  const proofs = [1, 2, 3].map(() => proveRecording(services, memory, { check: ACTIVE }, view));
  await vi.waitUntil(() => waiting.length > 0, 30_000);
  expect(await warehouses.read(DRIVERS, ({ query }) => query("probe"))).toEqual({ value: [[7]] });
  await vi.advanceTimersByTimeAsync(20_000);
  expect((await Promise.all(proofs)).map((proof) => proof.memory.check.failingSince)).toEqual([null, null, null]);
  waiting[0]([[1]]);
  await warehouses.connectionOf(DRIVERS).checks(() => {});
  expect(waiting).toHaveLength(1);
});
