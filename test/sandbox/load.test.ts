import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";
import { entry, ORDERS, patch, rig } from "./rig.ts";

function saved(content) {
  const folder = mkdtempSync(join(tmpdir(), "vigil-load-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "catalog.json"), content);
  return join(folder, "catalog.json");
}

const status = entry(ORDERS, "status", { removed: false });
const catalog = JSON.stringify([status], null, 2);

it("loads proposals, patches and snapshots, and counts what DataHub lacks", async () => {
  const properties = {
    "com.linkedin.pegasus2avro.ml.metadata.MLFeatureProperties": { sources: [ORDERS], version: null },
  };
  const snapshot = { urn: "urn:li:mlFeature:(a,b)", aspects: [properties] };
  const entries = [
    { ...status, aspect: { value: '{"removed":true}', contentType: "application/json" } },
    patch(ORDERS, "globalTags", [{ op: "add", path: "/tags/urn:li:tag:a", value: { tag: "urn:li:tag:a" } }]),
    { proposedSnapshot: { "com.linkedin.pegasus2avro.metadata.snapshot.MLFeatureSnapshot": snapshot } },
    entry(ORDERS, "usageFeatures", {}),
  ];
  const gms = await rig({ load: [saved(JSON.stringify(entries))] });
  expect(gms.entity(ORDERS)).toMatchObject({
    status: { removed: true },
    globalTags: { tags: [{ tag: "urn:li:tag:a" }] },
  });
  expect(gms.entity(snapshot.urn).mlFeatureProperties).toEqual({ sources: [ORDERS] });
  expect(gms.loaded).toEqual({ aspects: 3, skipped: { "dataset.usageFeatures": 1 } });
});

it("loads dbt's patch of column lineage, and pairs the table with its node", async () => {
  const node = ORDERS.replace("postgres", "dbt");
  const [from, to] = [node, ORDERS].map((urn) => `urn:li:schemaField:(${urn},id)`);
  const lineage = patch(ORDERS, "upstreamLineage", [
    { op: "add", path: `/upstreams/${node}`, value: { dataset: node, type: "COPY" } },
    { op: "add", path: `/fineGrainedLineages/NONE/${to}/NONE/${from}`, value: { confidenceScore: 0.5 } },
  ]);
  const gms = await rig({ load: [saved(JSON.stringify([lineage, lineage]))] });
  expect(gms.entity(ORDERS)).toMatchObject({
    upstreamLineage: { fineGrainedLineages: [{ upstreams: [from], downstreams: [to], confidenceScore: 0.5 }] },
    siblings: { siblings: [node], primary: false },
  });
  expect(await gms.logLength()).toBe(0);
});

it("loads a file with a byte-order mark and CRLF", async () => {
  const gms = await rig({ load: [saved(`\uFEFF${catalog.replaceAll("\n", "\r\n")}`)] });
  expect(gms.urns()).toEqual([ORDERS]);
});

it.each([
  ["cut short", catalog.slice(0, 40), /JSON/],
  ["in UTF-16", Buffer.from(`\uFEFF${catalog}`, "utf16le"), /utf-8/],
  ["that is not a list", "{}", /JSON array/],
  ["with an invalid aspect", JSON.stringify([status, entry(ORDERS, "ownership", {})]), /entry 2: Invalid ownership/],
])("names the file and the cause for one %s", async (_, content, cause) => {
  const message = await rig({ load: [saved(content)] }).catch((error) => error.message);
  expect(message).toMatch(/^cannot load .*catalog\.json: [^\n]*$/);
  expect(message).toMatch(cause);
});

it.skipIf(!hasShared()).each(["1.5", "1.6"])("loads DataHub's samples in %s", async (mode) => {
  const gms = await rig({ mode, load: [join(SHARED_DIR, "datahub/samples")] });
  expect(gms.urns("document")).toHaveLength(18);
  const features = gms.urns("mlFeature");
  expect(features).not.toHaveLength(0);
  expect(features.filter((urn) => !gms.entity(urn).mlFeatureProperties)).toEqual([]);
  expect(gms.urns().length).toBeGreaterThan(1065);
});

it("names a port that is in use", async () => {
  const port = Number(new URL((await rig()).url).port);
  await expect(rig({ port })).rejects.toThrow(`port ${port} is in use`);
});

it("runs as a command, and exits 0 on SIGTERM", async () => {
  const args = ["dist/src/cli/main.js", "sandbox", "--port", "0", "--mode", "1.5", "--load", saved(catalog)];
  const child = spawn(process.execPath, args);
  onTestFinished(() => void child.kill("SIGKILL"));
  const [url] = String(await once(child.stdout, "data")).match(/http:[^,]+/);
  expect((await (await fetch(`${url}/openapi/v3/entity/dataset`)).json()).totalCount).toBe(1);
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});
