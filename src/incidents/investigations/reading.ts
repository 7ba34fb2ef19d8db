import type { NoticeDiagnosis, Reading } from "../../notify/model.ts";
import type { Trigger } from "../api.ts";
import type { Investigation } from "../investigation.ts";

/** The limit that a trigger's value crossed. An alert has none. */
export function crossedLimit({ value, limits }: Trigger): Pick<Reading, "side" | "limit"> {
  if (!limits || value === null) return { side: null, limit: null };
  if (limits.above !== null && value > limits.above) return { side: "above", limit: limits.above };
  return { side: "below", limit: limits.below };
}

/** What a message says of the investigation that it comes from. */
export function noticeDiagnosisOf({ id, subjectUrn, trigger }: Investigation): NoticeDiagnosis {
  const { metric: name, value, at } = trigger;
  return name === null ? { id } : { id, metric: { model: subjectUrn, name, value, ...crossedLimit(trigger), at } };
}
