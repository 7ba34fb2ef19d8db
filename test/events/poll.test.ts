import { setTimeout as sleep } from "node:timers/promises";
import { range } from "es-toolkit";
import { expect, it, onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { GmsError } from "../../src/datahub/refusals.ts";
import { startPollSource } from "../../src/events/poll.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { eventually, log, RecordingIntake, relay, table } from "./rig.ts";

const offsetId = (...offsets) => btoa(JSON.stringify(Object.fromEntries(offsets.map((at, n) => [`log-${n}`, at]))));

async function follow(datahub, position) {
  const intake = new RecordingIntake();
  const store = { load: async () => position.saved, save: async (saved) => void Object.assign(position, { saved }) };
  const source = await startPollSource(datahub, intake, store, log);
  onTestFinished(() => source.stop());
  return { source, intake };
}

async function setUp() {
  const sandbox = await startSandbox();
  const gms = { status: 0, polls: [] };
  const server = await relay(sandbox.url, ({ url }) => {
    if (url.includes("/poll")) gms.polls.push(new URL(url, sandbox.url).searchParams);
    return gms.status;
  });
  const datahub = new DataHub(parseConfig({ datahub: { server } }));
  onTestFinished(() => datahub.close().then(sandbox.close));
  const position = { saved: undefined };
  const describe = (name, description = "text") =>
    sandbox.ingest([
      {
        entityType: "dataset",
        entityUrn: table(name),
        changeType: "UPSERT",
        aspectName: "datasetProperties",
        aspect: { json: { description } },
      },
    ]);
  return { sandbox, gms, position, describe, start: () => follow(datahub, position) };
}

const described = (intake) => intake.changes.filter(({ aspectName }) => aspectName === "datasetProperties");

it("fixes its start before it is ready, and decodes text beyond ASCII", async () => {
  const { describe, start, position } = await setUp();
  describe("history");
  const { source, intake } = await start();
  expect([source.health().ready, intake.missed, typeof position.saved]).toEqual([true, 1, "string"]);
  describe("東京", "Zürich ☕");
  await eventually(() => expect(described(intake)).toMatchObject([{ urn: table("東京"), changeType: "UPSERT" }]));
  expect(described(intake)[0].aspect()).toMatchObject({ description: "Zürich ☕" });
  expect(intake.changes.map(({ aspectName }) => aspectName)).not.toContain("browsePathsV2");
});

it("saves its position as it goes, but only after the intake accepts", async () => {
  const { describe, start, position } = await setUp();
  const first = await start();
  describe("a");
  await eventually(() => expect([described(first.intake).length, first.source.health().lag]).toEqual([1, 0]));
  first.intake.refuses = (batch) => batch.changes.some(({ urn }) => urn === table("b"));
  describe("b");
  await eventually(() => expect(first.source.health()).toMatchObject({ ready: false, problem: "the ledger is down" }));
  const { saved } = position;
  await first.source.stop();
  expect(position.saved).toBe(saved);
  const { intake } = await start();
  await eventually(() => expect(described(intake)).toMatchObject([{ urn: table("b") }]));
  expect(intake.missed).toBe(0);
});

it("drains a backlog in large polls, none of which asks for more than is waiting, then rests", async () => {
  const { describe, start, gms } = await setUp();
  const { source, intake } = await start();
  for (const name of range(400)) describe(name);
  await eventually(() => expect([described(intake).length, source.health().lag]).toEqual([400, 0]));
  await sleep(500);
  const limits = gms.polls.map((query) => Number(query.get("limit"))).filter(Boolean);
  expect(limits.length).toBeLessThan(8);
  expect(limits.reduce((a, b) => a + b)).toBe(source.health().consumed + 1);
  expect(gms.polls.map((query) => query.get("pollTimeoutSeconds"))).not.toContain("0");
});

it.each(["garbage", offsetId(5), btoa('{"MetadataChangeLog_Versioned_v1-0":9999}')])(
  "recovers from the position %s",
  async (saved) => {
    const { describe, start, position } = await setUp();
    position.saved = saved;
    const { source, intake } = await start();
    await eventually(() => expect([source.health().ready, intake.missed]).toEqual([true, 1]));
    describe("a");
    await eventually(() => expect(described(intake)).toHaveLength(1));
  },
);

it.each([429, 500, 503])("backs off while GMS answers %i, and loses nothing", async (status) => {
  const { describe, start, gms } = await setUp();
  const { source, intake } = await start();
  gms.status = status;
  describe("a");
  await eventually(() => expect(source.health().problem).toContain(`${status}`));
  await sleep(700);
  expect(gms.polls.length).toBeLessThan(30);
  gms.status = 0;
  await eventually(() => expect([described(intake).length, source.health().ready]).toEqual([1, true]));
  expect(intake.missed).toBe(1);
});

it("names the privilege that it lacks", async () => {
  const { sandbox, start } = await setUp();
  sandbox.denied.add("GET_TOPIC_EVENTS_PRIVILEGE");
  await expect(start()).rejects.toThrow(/403.*GET_METADATA_CHANGE_LOG_EVENTS/);
});

/** Answers the first poll from the saved position as told, then stays quiet at the end. */
function scripted(end, answer) {
  return {
    async poll(from, signal) {
      if (!from.offsetId) return { offsetId: end, events: [] };
      return from.offsetId === end ? sleep(60_000, undefined, { signal }) : answer(from);
    },
  };
}

const value = JSON.stringify({ entityType: "tag", entityUrn: { string: "urn:li:tag:a" }, changeType: "DELETE" });

it.each([
  ["answers with nothing", (from) => ({ offsetId: from.offsetId, events: [] }), 0],
  ["jumps to what follows", () => ({ offsetId: offsetId(90, 7), events: [{ value }] }), 1],
  ["cannot decode the next record", () => Promise.reject(new GmsError(500, "unexpected")), 0],
])("reports missed events when GMS %s", async (_, answer, changes) => {
  const position = { saved: offsetId(3, 7) };
  const { intake } = await follow(scripted(offsetId(90, 7), answer), position);
  await eventually(() => expect(position.saved).toBe(offsetId(90, 7)));
  expect([intake.missed, intake.changes.length]).toEqual([1, changes]);
});

it("sets an unreadable event aside and keeps the rest", async () => {
  const answer = () => ({ offsetId: offsetId(3), events: [{ value: "{" }, { value: "{}" }, { value }] });
  const { intake } = await follow(scripted(offsetId(3), answer), { saved: offsetId(0) });
  await eventually(() => expect(intake.urns).toEqual(["urn:li:tag:a"]));
  expect([intake.unreadable.length, intake.missed]).toEqual([2, 0]);
});
