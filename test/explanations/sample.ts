import { table } from "../support/catalog.ts";

export const ORDERS = table("shop.orders");

/** The parts of a diagnosis that an explanation reads, with these fields changed in its culprit. */
export function diagnosisWith(fault = {}) {
  const description = "is 3 days behind: its last rows are from 2026-03-11";
  const culprit = {
    urn: ORDERS,
    failureClass: "stale",
    column: null,
    since: "2026-03-12",
    description,
    evidence: { hours_since_last_load: 72 },
    unverifiedInputs: [],
    ...fault,
  };
  return {
    subjectUrn: "urn:li:mlModel:(urn:li:dataPlatform:mlflow,demand,PROD)",
    asOf: "2026-03-14",
    verdict: "pipeline_failure",
    summary: `The pipeline broke: shop.orders ${description}.`,
    culprit,
    otherFaults: [],
    evidence: [{ urn: ORDERS, state: "culprit", why: description, findings: [culprit], periods: [] }],
    changes: [],
    affectedFeatures: [],
    nextStep: "Ask whoever maintains it to load the missing periods.",
  };
}

/** A mock endpoint's answer, in the form that `receiver` takes. */
export function completion(content, finish_reason = "stop") {
  const choices = [{ index: 0, finish_reason, message: { role: "assistant", content } }];
  return [200, { "content-type": "application/json" }, JSON.stringify({ object: "chat.completion", choices })];
}
