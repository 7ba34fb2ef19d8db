import { readFileSync } from "node:fs";
import { range } from "es-toolkit";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { newInvestigation } from "../../src/incidents/investigation.ts";
import { filingOf, rowOf } from "../../src/incidents/investigation-views.ts";
import { stateOf, TRANSITIONS, transition } from "../../src/incidents/lifecycle.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = 20_000 * DAY;
const iso = (time) => new Date(time).toISOString();

function diagnosed(type, verdict, { investigation, now }, { tables = [], over = false, why, retrying = false }) {
  const { moments, outcome, reportCount } = investigation;
  const faults = tables.map((urn) => ({ urn, description: "is behind", evidence: {} }));
  const evidence = why ? [{ urn: "t", state: "unprobed", why }] : [];
  const diagnosis = {
    verdict,
    asOf: moments[0],
    culpritUrn: tables[0],
    culprit: faults[0],
    otherFaults: faults.slice(1),
    evidence,
  };
  const ending = { resolvedAt: over ? iso(now) : null, resolution: over ? "it had already recovered" : null };
  const incidents = tables.map((tableUrn) => {
    const open = outcome?.incidents.find((one) => one.tableUrn === tableUrn && one.resolvedAt === null);
    return open ?? { urn: `${tableUrn}@${now}`, tableUrn, ...ending, closedBy: over ? "recovery" : null };
  });
  const filed = { diagnosis, diagnosedAt: now, reportUrn: `report ${reportCount + 1}`, incidents };
  const recheckAt = tables.length > 0 ? null : now + DAY;
  return moments.length > 0 && { type, asOf: moments[0], outcome: filed, outage: retrying, retrying, recheckAt };
}

function closing(type, closedBy, table, { investigation, now }) {
  const open = investigation.outcome?.incidents.find((one) => one.tableUrn === table && one.resolvedAt === null);
  const incident = { ...open, resolvedAt: iso(now), resolution: `${table}: ${closedBy}`, closedBy };
  return open && { type, incident, settleMs: HOUR };
}

function regressed(id, { now }) {
  const alarm = { id, kind: "metric", metric: id, from: now, asOf: iso(now), recoveredAt: null };
  return { type: "regressed", alarm, badPoints: [{ at: now, asOf: iso(now) }] };
}

const recovered = (alarmId, { now }) => ({ type: "recovered", alarmId, at: now });
const culprits = (options) => (world) => diagnosed("found a culprit", "pipeline_failure", world, options);
const unsure = (options) => (world) => diagnosed("could not tell", "inconclusive", world, options);

/** What can happen, by name. Each gives its event, or nothing if it cannot happen in this state. */
const HAPPENINGS = {
  bad: (world) => regressed("mape", world),
  "bad-2": (world) => regressed("rmse", world),
  good: (world) => recovered("mape", world),
  "good-2": (world) => recovered("rmse", world),
  "blame-a": culprits({ tables: ["a"] }),
  "blame-b": culprits({ tables: ["b"] }),
  "blame-ab": culprits({ tables: ["a", "b"] }),
  "blame-abc": culprits({ tables: ["a", "b", "c"] }),
  "blame-a-outage": culprits({ tables: ["a"], retrying: true }),
  "blame-b-outage": culprits({ tables: ["b"], retrying: true }),
  "blame-past": culprits({ tables: ["p"], over: true }),
  sound: (world) => diagnosed("found no fault", "real_world_anomaly", world, {}),
  unsure: unsure({ why: "no connection" }),
  "unsure-2": unsure({ why: "no grant for query 01ab" }),
  "unsure-2b": unsure({ why: "no grant for query 02cd" }),
  outage: unsure({ why: "timed out", retrying: true }),
  blip: ({ investigation }) => investigation.moments.length > 0 && { type: "probe failed" },
  "fix-a": (world) => closing("table recovered", "recovery", "a", world),
  "fix-b": (world) => closing("table recovered", "recovery", "b", world),
  "accept-a": (world) => closing("person decided", "acceptance", "a", world),
  "remove-a": (world) => closing("person decided", "removal", "a", world),
  close: () => ({ type: "person closed it" }),
  recheck: ({ investigation }) => investigation.recheckAt !== null && { type: "recheck due" },
  sweep: ({ now }) => ({ type: "swept", atStart: false, recentSince: now - 7 * DAY }),
  prune: ({ investigation }) => stateOf(investigation) !== "blamed" && { type: "pruned" },
};

/** Plays happenings a minute apart, after a first bad point. "day" lets a day pass. Returns each step taken. */
function play(names) {
  const world = { now: START, investigation: newInvestigation("id", "model", { kind: "metric" }, START) };
  const steps = [];
  for (const name of ["bad", ...names]) {
    world.now += name === "day" ? DAY : 60_000;
    const event = HAPPENINGS[name]?.(world);
    if (!event) continue;
    const result = transition(world.investigation, event, world.now);
    steps.push({ ...result, name, event, now: world.now, before: world.investigation });
    world.investigation = result.investigation;
    if (name === "prune") break;
  }
  return steps;
}

/** The last happening is the one under test: the state after it, the report served then, and the work left. */
// biome-ignore format: one row to a line
const CASES = [
  // History                                                  State           Report  Waiting
  ["",                                                        "diagnosing",   null,   "diagnosis"],
  ["good",                                                    "diagnosing",   null,   "diagnosis"],
  ["good sound",                                              "closed",       null,   "nothing"],
  ["sound",                                                   "cleared",      1,      "recheck"],
  ["sound bad",                                               "cleared",      1,      "recheck"],
  ["sound bad-2",                                             "cleared",      1,      "recheck"],
  ["sound day bad",                                           "cleared",      1,      "diagnosis"],
  ["sound recheck",                                           "cleared",      1,      "diagnosis"],
  ["sound recheck sound",                                     "cleared",      1,      "recheck"],
  ["sound recheck blame-a",                                   "blamed",       2,      "nothing"],
  ["sound recheck outage",                                    "cleared",      1,      "diagnosis"],
  ["sound recheck unsure",                                    "inconclusive", 2,      "recheck"],
  ["sound good",                                              "closed",       null,   "nothing"],
  ["sound bad-2 good",                                        "cleared",      1,      "recheck"],
  ["sound good bad",                                          "diagnosing",   null,   "diagnosis"],
  ["sound good bad sound",                                    "cleared",      2,      "recheck"],
  ["sound day bad good blame-a",                              "blamed",       2,      "nothing"],
  ["sound prune",                                             "closed",       null,   "nothing"],
  ["sound close",                                             "closed",       null,   "nothing"],
  ["sound close bad",                                         "closed",       null,   "nothing"],
  ["sound close day bad",                                     "closed",       null,   "diagnosis"],
  ["sound close day bad sound",                               "closed",       null,   "nothing"],
  ["sound close day bad blame-a",                             "blamed",       2,      "nothing"],
  ["sound close day bad blame-a fix-a",                       "repaired",     null,   "recheck"],
  ["sound recheck close blame-a",                             "blamed",       2,      "nothing"],
  ["unsure close sweep",                                      "closed",       null,   "nothing"],
  ["blame-a close",                                           "blamed",       1,      "nothing"],
  ["blip",                                                    "diagnosing",   null,   "diagnosis"],
  ["unsure",                                                  "inconclusive", 1,      "recheck"],
  ["unsure sweep",                                            "inconclusive", 1,      "diagnosis"],
  ["unsure sweep unsure",                                     "inconclusive", 1,      "recheck"],
  ["unsure day sweep unsure sweep",                           "inconclusive", 1,      "recheck"],
  ["unsure sweep unsure-2",                                   "inconclusive", 2,      "recheck"],
  ["unsure-2 sweep unsure-2b",                                "inconclusive", 1,      "recheck"],
  ["unsure sweep sound",                                      "cleared",      2,      "recheck"],
  ["outage good sound",                                       "closed",       null,   "nothing"],
  ["blame-a",                                                 "blamed",       1,      "nothing"],
  ["blame-a day bad",                                         "blamed",       1,      "nothing"],
  ["blame-a good",                                            "blamed",       1,      "nothing"],
  ["blame-a-outage sound",                                    "blamed",       1,      "nothing"],
  ["blame-a-outage blame-b-outage",                           "blamed",       1,      "diagnosis"],
  ["blame-a-outage blame-b",                                  "blamed",       2,      "nothing"],
  ["blame-a good fix-a",                                      "closed",       null,   "nothing"],
  ["blame-a fix-a",                                           "repaired",     null,   "recheck"],
  ["blame-a fix-a bad",                                       "repaired",     null,   "diagnosis"],
  ["blame-a fix-a bad sound",                                 "repaired",     null,   "recheck"],
  ["blame-a fix-a recheck blame-b",                           "blamed",       2,      "nothing"],
  ["blame-a fix-a recheck blame-past",                        "repaired",     null,   "nothing"],
  ["blame-a fix-a day recheck sound",                         "repaired",     null,   "recheck"],
  ["blame-a fix-a day bad sound",                             "cleared",      2,      "recheck"],
  ["blame-a fix-a day bad unsure",                            "inconclusive", 2,      "recheck"],
  ["blame-a fix-a good",                                      "closed",       null,   "nothing"],
  ["blame-past",                                              "repaired",     null,   "nothing"],
  ["blame-a accept-a",                                        "closed",       null,   "nothing"],
  ["blame-a remove-a day bad",                                "closed",       null,   "nothing"],
  ["blame-ab fix-a",                                          "blamed",       null,   "diagnosis"],
  ["blame-ab fix-b",                                          "blamed",       null,   "diagnosis"],
  ["blame-ab fix-a blame-b",                                  "blamed",       2,      "nothing"],
  ["blame-ab fix-a unsure sweep",                             "blamed",       null,   "diagnosis"],
  ["blame-ab accept-a",                                       "blamed",       1,      "nothing"],
  ["blame-ab accept-a fix-b",                                 "closed",       null,   "nothing"],
  ["blame-abc accept-a fix-b",                                "blamed",       null,   "nothing"],
];

const namesOf = (history) => history.split(" ").filter(Boolean);

describe("the state table", () => {
  test.each(CASES)("after [%s] it is %s, serves report %s, and waits for %s", (history, ...wanted) => {
    const steps = play(namesOf(history));
    expect(steps.map(({ name }) => name)).toEqual(["bad", ...namesOf(history).filter((name) => name !== "day")]);
    const { investigation } = steps.at(-1);
    const { reportStands, reportCount, moments, recheckAt } = investigation;
    const waiting = moments.length > 0 ? "diagnosis" : recheckAt === null ? "nothing" : "recheck";
    expect([stateOf(investigation), reportStands ? reportCount : null, waiting]).toEqual(wanted);
  });

  test("has a case above for every row, except the one for reports that version 0.1.0 left standing", () => {
    const used = new Set(CASES.flatMap(([history]) => play(namesOf(history)).map(({ row }) => row)));
    expect(TRANSITIONS.filter((row) => !used.has(row)).map((row) => row[2])).toEqual([["its report stands"]]);
  });

  test("is the one in the docs", () => {
    const page = readFileSync(new URL("../../docs/metrics.md", import.meta.url), "utf8");
    const documented = page.split("| In state |")[1].split("\n\n")[0].split("\n").slice(2);
    const cell = (words, separator) => words.join(separator) || "nothing";
    const rows = TRANSITIONS.map(([states, event, conditions, actions, next]) =>
      [cell(states, ", "), event, cell(conditions, ", and "), cell(actions, ", "), cell(next, ", ")].join(" | "),
    );
    expect(documented).toEqual(rows.map((row) => `| ${row} |`));
  });
});

describe("in any order of events", () => {
  const names = fc.constantFrom(...Object.keys(HAPPENINGS).filter((name) => name !== "prune"), "day", "day", "bad");
  const histories = fc.tuple(fc.array(names, { minLength: 20, maxLength: 80 }), fc.boolean());
  const always = (check) =>
    fc.assert(
      fc.property(histories, ([history, pruned]) => check(play(pruned ? [...history, "prune"] : history))),
      { numRuns: 400 },
    );
  const atEachStep = (check) => always((steps) => steps.forEach(check));

  test("the next state is one that the row names, and no state changes without a row", () => {
    atEachStep(({ row, before, investigation }) =>
      expect(row?.[4] ?? [stateOf(before)]).toContain(stateOf(investigation)),
    );
  });

  test("at most one report is served, and none is filed or withdrawn twice", () => {
    always((steps) => {
      const [served, seen] = [new Set(), new Set()];
      for (const { filed, withdrawals, investigation } of steps) {
        const { outcome, reportStands } = investigation;
        if (filed) expect(seen.has(outcome.reportUrn)).toBe(false);
        if (filed) for (const set of [served, seen]) set.add(outcome.reportUrn);
        for (const { reportUrn } of withdrawals) expect(served.delete(reportUrn)).toBe(true);
        expect([...served]).toEqual(reportStands ? [outcome.reportUrn] : []);
      }
    });
  });

  test("a served report blames no table that has recovered, and explains no regression that has ended", () => {
    atEachStep(({ investigation: { reportStands, outcome, recoveredAt }, name }) => {
      const incidents = outcome?.incidents ?? [];
      const isTrue = incidents.length > 0 ? incidents.some((one) => !one.resolvedAt) : recoveredAt === null;
      const isOutdated = name === "prune" || incidents.some(({ closedBy }) => closedBy === "recovery");
      expect(reportStands && (isOutdated || !isTrue)).toBe(false);
    });
  });

  test("while an incident is open, the listed culprit is a table with an open incident", () => {
    atEachStep(({ investigation }) => {
      const open = investigation.outcome?.incidents.filter((one) => !one.resolvedAt) ?? [];
      const row = investigation.outcome && rowOf(investigation, investigation.outcome);
      expect(row?.state === "blamed" ? row.culpritUrn : undefined).toBe(open[0]?.tableUrn);
    });
  });

  test("only good points say that the model has recovered, and a removed guard is never a resolution", () => {
    atEachStep(({ before, investigation, event }) => {
      const { outcome, recoveredAt } = investigation;
      if (before.recoveredAt === null && recoveredAt !== null) expect(["recovered", "pruned"]).toContain(event.type);
      if (outcome?.incidents.some(({ closedBy }) => closedBy === "removal"))
        expect(filingOf(investigation, outcome).status).not.toBe("resolved");
    });
  });

  test("an investigation with no verdict has a diagnosis waiting, and the queue is bounded", () => {
    atEachStep(({ investigation, name }) => {
      const { moments, outageSince } = investigation;
      const mustWait = name !== "prune" && (stateOf(investigation) === "diagnosing" || outageSince !== null);
      expect(moments.length).toBeGreaterThanOrEqual(mustWait ? 1 : 0);
      expect(moments.length).toBeLessThanOrEqual(14);
    });
  });

  test("an event from outside that is delivered twice does nothing the second time", () => {
    atEachStep(({ investigation, event, now }) => {
      if ("outcome" in event) return;
      expect(transition(investigation, event, now)).toMatchObject({ investigation, filed: false, withdrawals: [] });
    });
  });

  test("an investigation survives being stored as JSON", () => {
    always((steps) => {
      const { investigation } = steps.at(-1);
      expect(JSON.parse(JSON.stringify(investigation))).toEqual(investigation);
    });
  });

  test("two culprits and two metrics that recover close it, whichever comes first", () => {
    const orders = fc.shuffledSubarray(["fix-a", "fix-b", "good", "good-2", "sweep", "day", "sound"], { minLength: 7 });
    fc.assert(
      fc.property(orders, (order) => {
        const { investigation } = play(["bad-2", "blame-ab", ...order]).at(-1);
        expect([stateOf(investigation), investigation.reportStands, investigation.reportCount]).toEqual([
          "closed",
          false,
          1,
        ]);
      }),
    );
  });
});

test("after a repair, a metric that stays bad is diagnosed about a dozen times in a day", () => {
  const minutes = range(700).flatMap(() => ["bad", "sound"]);
  const diagnoses = play(["blame-a", "fix-a", ...minutes]).filter(({ name }) => name === "sound");
  expect(diagnoses.length).toBeGreaterThan(5);
  expect(diagnoses.length).toBeLessThan(13);
});
