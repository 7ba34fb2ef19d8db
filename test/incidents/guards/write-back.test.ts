import { expect, test } from "vitest";
import { FAILURE_CLASSES } from "../../../src/diagnosis/diagnosis.ts";
import { newGuard } from "../../../src/incidents/guard.ts";
import { guardEntry, incidentEntry, runEntry } from "../../../src/incidents/guards/write-back.ts";
import { table, user } from "../../support/catalog.ts";
import { hasPython, runPython } from "../../support/python.ts";

const ORDERS = table("shop.orders");

/** Prints each aspect as DataHub's classes write it back, which drops any field that they do not know. */
const ROUND_TRIP = `import json, sys
from datahub.emitter.aspect import ASPECT_MAP
parsed = [ASPECT_MAP[name].from_obj(value) for name, value in json.load(sys.stdin)]
assert all(each.validate() for each in parsed)
print(json.dumps([[each.ASPECT_NAME, each.to_obj()] for each in parsed]))`;

test.skipIf(!hasPython("datahub"))("DataHub's own schemas take every assertion, run, incident and note", async () => {
  const open = { number: 1, summary: "It broke", text: "It *broke*.", openedAt: 1, resolvedAt: null, resolution: null };
  const incidents = FAILURE_CLASSES.flatMap((failureClass) => [
    { ...open, failureClass },
    { ...open, failureClass, resolvedAt: 2, resolution: "It recovered" },
  ]);
  const entries = [
    ...incidents.flatMap((incident) => [
      guardEntry({ ...newGuard(ORDERS, 0), incident }),
      incidentEntry(ORDERS, incident, user("vigil")),
    ]),
    ...["pass", "fail", "unknown"].map((status) =>
      runEntry(ORDERS, { at: 1, status, reason: "why", evidence: { threshold_hours: 24 } }),
    ),
  ];
  const aspects = entries
    .flatMap(({ intents }) => intents)
    .flatMap(({ initial, aspects, timeseries = [] }) => [
      ...Object.entries({ ...initial, ...aspects }),
      ...timeseries.map(({ aspect, value }) => [aspect, value]),
    ])
    .filter(([name]) => name !== "platformResourceInfo");
  expect(new Set(aspects.map(([name]) => name))).toEqual(
    new Set(["assertionInfo", "dataPlatformInstance", "status", "incidentInfo", "postInfo", "assertionRunEvent"]),
  );
  expect(JSON.parse(await runPython(["-c", ROUND_TRIP], JSON.stringify(aspects)))).toMatchObject(aspects);
});
