import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { parseSavedEvents } from "../../src/sdk/saved-events.ts";
import { entry, table, tags } from "../support/catalog.ts";
import { vigil } from "../support/vigil.ts";
import { folderWith, source } from "./rig.ts";

const URN = table("shop.orders");
const ASPECT = { deprecated: true, note: "café €", actor: "urn:li:corpuser:etl" };
const RECORD = { entityType: "dataset", entityUrn: URN, changeType: "UPSERT", aspectName: "deprecation" };
const LOGGED = { ...RECORD, aspect: { value: JSON.stringify(ASPECT), contentType: "application/json" } };
const ACTIONS = { event_type: "MetadataChangeLogEvent_v1", event: LOGGED, meta: {} };
const POINT = {
  modelUrn: "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)",
  metric: "mape",
  value: 0.2,
  timestamp: "2026-01-01T00:00:00Z",
};

const parse = (text) => parseSavedEvents(text, "event.json", "model_urn");
const changesIn = (value) =>
  parse(JSON.stringify(value, null, 2)).changes.map((change) => [change.urn, change.aspectName, change.aspect()]);

async function gms(options) {
  const sandbox = await startSandbox(options);
  onTestFinished(() => sandbox.close());
  return sandbox;
}

test.each([
  ["the change log", LOGGED],
  ["datahub-actions", ACTIONS],
  ["the file sink", [{ ...RECORD, aspect: { json: ASPECT } }]],
  ["a person", { entityUrn: URN, aspectName: "deprecation", aspect: ASPECT }],
])("a change from %s", (_, value) => expect(changesIn(value)).toEqual([[URN, "deprecation", ASPECT]]));

test("an answer of the poll API, one of its events, or that event's record", async () => {
  const sandbox = await gms();
  sandbox.ingest([entry(URN, "deprecation", ASPECT)]);
  const query = "topic=MetadataChangeLog_Versioned_v1&lookbackWindowDays=1&pollTimeoutSeconds=1";
  const answer = await (await fetch(`${sandbox.url}/openapi/v1/events/poll?${query}`)).json();
  const event = answer.events.find(({ value }) => value.includes('"deprecation"'));
  for (const form of [answer, event, JSON.parse(event.value)])
    expect(changesIn(form)).toContainEqual([URN, "deprecation", ASPECT]);
});

test("one event to a line", () => {
  expect(parse(`${JSON.stringify(ACTIONS)}\r\n${JSON.stringify(POINT)}\r\n`)).toMatchObject({
    changes: [{ urn: URN }],
    metrics: [{ value: 0.2 }],
  });
});

test.each([
  ["{", "not JSON"],
  ["[]", "it holds no event"],
  ["{}", "neither a change"],
  ['{"event_type":"EntityChangeEvent_v1"}', "not EntityChangeEvent_v1"],
  ['{"entityUrn":"orders","aspectName":"status"}', "entityUrn: use a URN"],
  [JSON.stringify({ ...POINT, value: "high" }), "value: use a finite number"],
])("%s is refused", (text, message) => expect(() => parse(text)).toThrow(new RegExp(`^event.json: .*${message}`)));

test("the example writes its tag, but not in a dry run", async () => {
  const sandbox = await gms({ load: ["examples/catalog.json"] });
  const args = ["receive", resolve("examples/deprecation.json"), "--handlers", resolve("examples/handlers")];
  const run = (...flags) => vigil([...args, ...flags], { env: { DATAHUB_GMS_URL: sandbox.url } });
  expect(await run("--dry-run")).toMatchObject({ code: 0, stderr: expect.stringContaining("would write") });
  expect(sandbox.entity(table("shop.revenue")).globalTags).toBeUndefined();
  expect(await run()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ok +flag-deprecated-inputs/) });
  expect(sandbox.entity(table("shop.revenue")).globalTags).toEqual(tags("urn:li:tag:deprecated-input"));
});

test("a failure is reported beside the others' results, with exit code 1", async () => {
  const cwd = folderWith({
    "point.json": JSON.stringify(POINT),
    "own/a.ts": source("fails", 'on: { metric: true }, run() { setInterval(() => {}, 1000); throw new Error("boom") }'),
    "own/b.ts": source("works", "on: { metric: true }, keys: (points) => points.map(({ metric }) => metric)"),
    "own/c.ts": source("unconcerned"),
  });
  const env = { DATAHUB_GMS_URL: (await gms()).url, VIGIL_HANDLERS: "own" };
  const { code, stdout } = await vigil(["receive", "point.json", "--json"], { cwd, env });
  expect(JSON.parse(stdout).runs).toEqual([
    { handler: "fails", keys: [POINT.modelUrn], error: "boom" },
    { handler: "works", keys: ["mape"], error: null },
  ]);
  expect(code).toBe(1);
});
