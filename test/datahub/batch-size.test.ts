import { range } from "es-toolkit";
import { expect, onTestFinished, test } from "vitest";
import { TimedOutError } from "../../src/base/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { BatchSize } from "../../src/datahub/batch-size.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { converge } from "../../src/datahub/converge.ts";
import { VOCABULARY } from "../../src/datahub/vocabulary.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { startProxy } from "../chaos/proxy.ts";
import { entry, table } from "../support/catalog.ts";
import { eventually } from "../support/vigil.ts";

const TABLES = range(300).map((n) => table(`t${n}`));

/** A GMS that does nothing for a request about more than a few entities. */
async function overloaded(most, act) {
  const gms = await startSandbox({ proposals: TABLES.map((urn) => entry(urn, "status", { removed: false })) });
  const proxy = await startProxy(gms.url);
  proxy.add(
    ({ kind, body }) => String(body).split(kind === "write" ? '"entityUrn"' : '"datasetKey"').length > most + 1,
    act,
  );
  const datahub = new DataHub(parseConfig({ datahub: { server: `${proxy.url}/vigil`, timeout: "500ms" } }));
  onTestFinished(() => datahub.close().then(proxy.close).then(gms.close));
  return { gms, datahub };
}

test.each([
  ["GMS", () => new Promise(() => {})],
  ["a gateway", () => [504, "upstream request timeout"]],
])("reads and writes that time out in %s are sent in smaller batches until they fit", async (_, act) => {
  const { gms, datahub } = await overloaded(40, act);
  const read = () => datahub.read(TABLES, ["status"]);
  await expect(read()).rejects.toThrow(TimedOutError);
  expect((await eventually(read)).size).toBe(TABLES.length);

  const tag = VOCABULARY.find(({ urn }) => urn.startsWith("urn:li:tag:"));
  const goals = range(150).map((n) => ({ intents: [{ ...tag, urn: `urn:li:tag:t${n}` }], published: false }));
  await expect(converge(datahub, goals)).rejects.toThrow(TimedOutError);
  await eventually(() => converge(datahub, goals).then(() => true));
  expect(gms.urns("tag").filter((urn) => /:t\d+$/.test(urn))).toHaveLength(150);
});

test("the size returns to its largest once GMS is quick again", async () => {
  const size = new BatchSize(500, 60_000);
  await size.send(4, () => Promise.reject(new TimedOutError("slow"))).catch(() => {});
  expect(size.current).toBe(2);
  for (const _ of range(10)) await size.send(size.current, async () => {});
  expect(size.current).toBe(500);
});
