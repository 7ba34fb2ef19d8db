import { range } from "es-toolkit";
import { expect, test } from "vitest";
import { MAX_TEXT_BYTES } from "../../src/datahub/documents.ts";
import { plainTrigger } from "../../src/incidents/investigation.ts";
import { incidentWording, reportOf } from "../../src/incidents/investigations/report.ts";
import { table } from "../support/catalog.ts";

function diagnosisWith(text, count) {
  const urns = range(count).map((n) => table(`${text}${n}`));
  const faults = urns.map((urn) => ({
    urn,
    failureClass: "null_spike",
    description: text,
    evidence: { column: text },
    unverifiedInputs: urns,
  }));
  const states = ["symptom", "unprobed", "sound"];
  return {
    ...Object.fromEntries(
      ["chain", "unverified", "affectedFeatures", "deployments", "otherModels"].map((key) => [key, urns]),
    ),
    verdict: "pipeline_failure",
    subjectUrn: urns[0],
    asOf: "2026-03-14",
    summary: text,
    confidence: 0.9,
    culprit: faults[0],
    otherFaults: faults.slice(1),
    changes: faults,
    evidence: urns.map((urn, n) => ({ urn, state: states[n % 3], why: text, configure: text })),
  };
}

test("catalog text stays text", () => {
  const hostile = "<img src=x> [pay](https://example.com) | `a`\n# b";
  const diagnosis = diagnosisWith(hostile, 3);
  const trigger = { ...plainTrigger("alert", 0), metric: hostile };
  for (const { text } of [
    reportOf(diagnosis, trigger, 0),
    incidentWording(diagnosis.culprit, diagnosis.chain, "2026-03-14", 0),
  ]) {
    expect(text).toContain("pay");
    expect(text).not.toMatch(/(?<!\\)[<[`]|https:\/\/|^# b/m);
  }
});

test.each([
  ["orders", 5000],
  ["表<".repeat(400), 120],
])("a report on a huge lineage fits, and says what it leaves out (%#)", (text, count) => {
  const report = reportOf(diagnosisWith(text, count), plainTrigger("request", 0), 0);
  expect(Buffer.byteLength(report.text)).toBeLessThanOrEqual(MAX_TEXT_BYTES);
  expect(report.text).toMatch(/\d+ more hops are not shown/);
  expect(report.title).toMatch(/^2026-03-14: /);
});
