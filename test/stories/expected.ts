import { expect } from "vitest";
import { nameOf } from "../../src/datahub/urn.ts";
import { stories } from "../../src/demo/stories.ts";

export async function play(environment) {
  const steps = [];
  for await (const step of stories(environment)) steps.push(step);
  return steps;
}

const shortName = (urn) => nameOf(urn).split(".").at(-1);
const BARE = { tags: [], notes: [], incidents: [], guards: [] };

/** Holds the steps to how the three stories must go. Their documents and tables were read back from GMS. */
export function expectAllStories(steps) {
  const [recorded, changed, loaded, storm, stall, { replay }, backfilled, deployed, deploy] = steps;
  expect(recorded.memories.map(({ status }) => status)).toEqual(Array(5).fill("VALID"));
  const [dropped, redefined, rerouted, ...others] = changed.memories;
  expect(dropped.after).toMatchObject({ status: "EXPIRED", tags: ["vigil.expired"], published: false });
  expect(redefined.after).toMatchObject({ status: "SUSPECT", tags: ["vigil.suspect"], published: true });
  expect(rerouted.before.escalateTo).toEqual(["urn:li:corpGroup:mapping"]);
  expect(rerouted.after).toMatchObject({ status: "VALID", escalateTo: ["urn:li:corpGroup:city-operations"] });
  expect(others.map(({ after }) => after)).toEqual(others.map(({ before }) => before));
  expect(changed.recalled.withheld.map(({ urn }) => urn)).toEqual([dropped.after.urn]);

  const alarms = loaded.errors.filter(({ value }) => value > 0.05);
  expect(alarms.map(({ asOf }) => asOf)).toEqual([storm.diagnosis.asOf, stall.diagnosis.asOf]);
  expect(alarms[0].value / alarms[1].value).toBeCloseTo(1, 0.7);

  expect(storm.diagnosis).toMatchObject({ verdict: "real_world_anomaly", culpritUrn: null });
  expect(storm.report).toMatchObject({ published: true, related: [loaded.model] });
  expect(storm.report.title).toContain("pipeline cleared");
  expect(storm.tables).toMatchObject([BARE, BARE, BARE]);

  expect(stall.diagnosis).toMatchObject({ verdict: "pipeline_failure", failureClass: "stale", lagDays: 3 });
  expect(shortName(stall.diagnosis.culpritUrn)).toBe("staging_trips");
  expect(stall.diagnosis.symptoms.map(shortName)).toEqual(["mart_daily_fares"]);
  expect(stall.report).toMatchObject({ published: true, related: expect.arrayContaining([loaded.model]) });
  const blame = { tags: ["vigil.rootCause"], notes: [expect.stringContaining("3 days behind")], incidents: ["ACTIVE"] };
  expect(stall.tables).toMatchObject([BARE, { ...blame, guards: [{ type: "FRESHNESS", result: "FAILURE" }] }, BARE]);

  expect(replay.days.map(({ guard }) => guard)).toEqual(["pass", "pass", "pass", "pass", "fail", "fail", "fail"]);
  expect(replay.leads).toMatchObject([{ tableUrn: stall.diagnosis.culpritUrn, alarmOn: alarms[1].asOf, days: 2 }]);

  expect(backfilled.report).toMatchObject({ urn: stall.report.urn, status: "EXPIRED", published: false });
  const cleared = { ...BARE, incidents: ["RESOLVED"], guards: [{ result: "SUCCESS" }] };
  expect(backfilled.tables).toMatchObject([BARE, cleared, BARE]);

  expect(deployed.errors.filter(({ value }) => value > 0.05)).toEqual([deployed.errors.at(-1)]);
  expect(deploy.diagnosis).toMatchObject({
    verdict: "pipeline_failure",
    failureClass: "logic_change",
    culpritUrn: deployed.table,
    column: "distance",
    trigger: { kind: "metric", value: deployed.errors.at(-1).value },
    otherFaults: [],
  });
  const { actor, at, diff } = deploy.diagnosis.culprit.deploy;
  expect(actor).toBe("urn:li:corpuser:deploy-bot");
  expect(at > deployed.errors.at(-2).timestamp && at <= deployed.errors.at(-1).timestamp).toBe(true);
  expect(diff).toContain("-  miles AS distance,\n+  miles * 1.609 AS distance,");
  const deployBlame = { ...blame, notes: [expect.stringContaining("by deploy-bot")], guards: [{ result: "FAILURE" }] };
  expect(deploy.tables).toMatchObject([BARE, deployBlame, BARE]);
}
