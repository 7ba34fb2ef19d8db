import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { entry, owners, tags, user } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { soon, useTaxis } from "./rig.ts";
import { BLAMED, daysAgo, moreRuns, nulled, pointOn, RECOVERED, reportsOn, stalled, UNMARKED } from "./taxi.ts";

const messages = [];
const receiver = createServer(async (request, response) => {
  messages.push(await json(request));
  response.end();
}).listen(0, "127.0.0.1");
await once(receiver, "listening");
afterAll(() => receiver.close());
const webhook = { url: `http://127.0.0.1:${receiver.address().port}`, secret: `whsec_${"A".repeat(44)}` };

describe.skipIf(!hasPostgres()).each(["1.5.0", "1.5", "1.6"])("write-back on %s", (mode) => {
  const vigil = useTaxis({ sandbox: { mode } });

  test("a stall is written back, a backfill undoes it, and a second stall is a new incident", async () => {
    const taxi = await vigil.pipeline(stalled(3), { models: 2 });
    const { model, raw, staging, mart } = taxi;
    vigil.write(staging, "globalTags", tags("urn:li:tag:pii"));
    vigil.write(staging, "editableDatasetProperties", { description: "Ours." });
    const untouched = vigil.gms.entity(staging);
    const [above, below] = [
      await vigil.record("Raw is complete.", raw),
      await vigil.record("The mart is fresh.", mart),
    ];
    const tables = vigil.gms.urns("dataset");

    await vigil.send(pointOn(model, 1, 0.15));
    const marks = await vigil.shows(staging, { ...BLAMED, tags: ["pii", "vigil.rootCause"] });
    const [found] = await vigil.lists(model, [
      { culpritUrn: staging, lagDays: 3, assertionUrn: marks.assertions[0].urn },
    ]);
    expect(marks.incidents).toMatchObject([{ urn: found.incidentUrn, type: "FRESHNESS", entities: [staging] }]);
    expect(marks.assertions).toMatchObject([{ type: "FRESHNESS", freshnessAssertion: { entity: staging } }]);
    expect(marks.runs[0].nativeResults).toMatchObject({ hours_since_last_load: "72", threshold_hours: "24" });
    expect(marks.notes[0].content.title).toMatch(/^\d{4}-\d\d-\d\d: .*staging is 3 days behind/);
    for (const table of [raw, mart]) expect(await vigil.marks(table)).toMatchObject(UNMARKED);
    const { text } = await vigil.becomes(found.reportUrn, "VALID");
    for (const part of [
      /staging → .*mart → .*fares_0/,
      /Symptoms\n\n- .*mart/,
      /features\n\n- revenue/,
      /_live/,
      /fares_1/,
      /raw \| sound/,
    ])
      expect(text).toMatch(part);
    await vigil.becomes(below, "SUSPECT");
    expect(vigil.shown(above).status).toBe("VALID");
    const recall = () => vigil.call("recall", { q: "pipeline failure", asset: model });
    expect((await recall()).memories).toMatchObject([{ urn: found.reportUrn, status: "VALID" }]);

    const assigned = { ...vigil.gms.entity(found.incidentUrn).incidentInfo, priority: 0 };
    vigil.write(found.incidentUrn, "incidentInfo", assigned);
    taxi.load();
    await vigil.shows(staging, { ...RECOVERED, tags: ["pii"], incidents: [{ priority: 0 }] });
    await Promise.all([vigil.becomes(below, "VALID"), vigil.becomes(found.reportUrn, "EXPIRED")]);
    expect(await recall()).toMatchObject({ memories: [], withheld: [{ urn: found.reportUrn, rederiveFrom: [] }] });
    expect(await vigil.diagnoses(model)).toMatchObject([{ status: "resolved" }]);
    // GMS itself keeps a summary of the incidents that a table has had.
    expect({ ...vigil.gms.entity(staging), incidentsSummary: undefined }).toEqual(untouched);
    expect(vigil.gms.urns("dataset")).toEqual(tables);

    taxi.load(stalled(3));
    await vigil.shows(staging, { states: ["RESOLVED", "ACTIVE"], notes: [{}], assertions: [{}] });
    await vigil.call("removeGuard", { urn: staging });
    await vigil.shows(staging, {
      ...RECOVERED,
      tags: ["pii"],
      states: ["RESOLVED", "RESOLVED"],
      assertions: [{ removed: true }],
    });
  });
});

describe.skipIf(!hasPostgres())("write-back", () => {
  const vigil = useTaxis({ settings: { notifications: { webhook } } });
  const about = (urn) =>
    messages.filter((message) => JSON.stringify(message).includes(urn)).map((message) => message.data ?? message);

  test("ten models on one table share an incident, a guard and a message to its owner", async () => {
    const { models, staging, load } = await vigil.pipeline(stalled(3), { models: 10 });
    vigil.write(staging, "ownership", owners(user("ada")));
    await Promise.all(models.map((model) => vigil.send(pointOn(model, 1, 0.15))));
    for (const model of models) await vigil.lists(model, [{ culpritUrn: staging }]);
    await vigil.shows(staging, BLAMED);
    await soon(() =>
      expect(about(staging)).toMatchObject([
        { owners: [{ urn: user("ada") }], causes: [{ event: "incident.opened", subjects: { length: 10 } }] },
      ]),
    );

    vigil.write(staging, "ownership", owners(user("bo")));
    load();
    await soon(() =>
      expect(about(staging)).toMatchObject([
        {},
        { owners: [{ urn: user("bo") }], causes: [{ event: "incident.resolved" }] },
      ]),
    );
    const reports = reportsOn(vigil.gms, staging);
    expect(reports).toHaveLength(10);
    for (const report of reports) await vigil.becomes(report, "EXPIRED");
  });

  test("a model's owner hears of a cleared pipeline, and of one that could not be judged", async () => {
    const { model } = await vigil.pipeline();
    const bare = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,bare,PROD)";
    vigil.gms.ingest([model, bare].map((urn) => entry(urn, "ownership", owners(user("cy")))));
    await vigil.send(pointOn(model, 1, 0.15), pointOn(bare, 1, 0.15));
    const eventsOf = (urn) =>
      about(urn).flatMap(({ causes }) =>
        causes.filter(({ subjects }) => subjects[0].urn === urn).map(({ event }) => event),
      );
    await soon(() => expect([model, bare].map(eventsOf)).toEqual([["diagnosis.cleared"], ["diagnosis.inconclusive"]]));
    expect(about(bare)[0].owners).toMatchObject([{ urn: user("cy") }]);
  });

  test("a load that was declared due stays owed, although the usual delay would excuse it", async () => {
    const { model, staging, load } = await vigil.pipeline(stalled(1));
    await vigil.send(pointOn(model, 1, 0.15));
    await vigil.shows(staging, BLAMED);
    await moreRuns(vigil.gms, staging);
    expect(await vigil.marks(staging)).toMatchObject(BLAMED);
    load();
    await vigil.shows(staging, RECOVERED);
  });

  test("a past stall that lasts stays open, and a past fault that is over goes on record once, quietly", async () => {
    const lasting = await vigil.pipeline(stalled(12));
    const { models, staging } = await vigil.pipeline(nulled(22, 20), { models: 2 });
    await vigil.send(pointOn(lasting.model, 10, 0.15));
    for (const model of models) {
      await vigil.send(pointOn(model, 20, 0.15));
      const [found] = await vigil.lists(model, [
        { culpritUrn: staging, failureClass: "null_spike", status: "resolved" },
      ]);
      await vigil.becomes(found.reportUrn, "EXPIRED");
    }
    await moreRuns(vigil.gms, lasting.staging, 4);
    expect(await vigil.marks(lasting.staging)).toMatchObject(BLAMED);
    const marks = await vigil.marks(staging);
    expect(marks).toMatchObject(RECOVERED);
    expect(marks.runs.filter(({ type }) => type !== "SUCCESS")).toEqual([]);
    expect(about(staging)).toEqual([]);
  });

  const recent = `pickup_date >= '${daysAgo(3)}'`;
  test.each([
    ["null_spike", "FIELD", "Completeness", nulled(3)],
    ["empty_load", "VOLUME", "Volume", `SELECT * FROM raw WHERE pickup_date <> '${daysAgo(3)}'`],
    ["volume_loss", "VOLUME", "Volume", `SELECT * FROM raw WHERE NOT (${recent} AND trip_id % 2)`],
    ["duplication", "FIELD", "Uniqueness", `SELECT * FROM raw UNION ALL SELECT * FROM raw WHERE ${recent}`],
    [
      "distribution_shift",
      "FIELD",
      "Distribution",
      `SELECT trip_id, pickup_date, fare * iif(${recent}, 100, 1), zone FROM raw`,
    ],
    ["schema_change", "DATA_SCHEMA", "Schema", "SELECT * FROM raw; ALTER TABLE staging DROP COLUMN zone"],
  ])("%s is a %s incident with a %s assertion, until it is repaired", async (failureClass, type, heading, staging) => {
    const taxi = await vigil.pipeline(staging);
    await vigil.send(pointOn(taxi.model, 1, 0.15));
    await vigil.shows(taxi.staging, BLAMED);
    await moreRuns(vigil.gms, taxi.staging, 1);
    const marks = await vigil.marks(taxi.staging);
    expect(marks).toMatchObject({
      ...BLAMED,
      incidents: [{ type }],
      assertions: [{ customAssertion: { type: heading } }],
    });
    expect(marks.runs.at(-1).nativeResults.failure_class).toBe(failureClass);
    taxi.load();
    await vigil.shows(taxi.staging, RECOVERED);
  });
});
