/** In the order in which they are reported when one table has several: the earlier explains the later. */
export const FAILURE_CLASSES = [
  "schema_change",
  "stale",
  "empty_load",
  "duplication",
  "null_spike",
  "volume_loss",
  "distribution_shift",
] as const;
export type FailureClass = (typeof FAILURE_CLASSES)[number];

export type Verdict = "pipeline_failure" | "real_world_anomaly" | "inconclusive";

/** `irregular` loads on some days with no pattern. `unknown` has too short a history to tell. */
export type Cadence = "hourly" | "daily" | "weekdays" | "weekly" | "monthly" | "irregular" | "static" | "unknown";

/** One thing that is wrong with one table. */
export interface Finding {
  failureClass: FailureClass;
  column: string | null;
  /** The first bad date, where the class has one. */
  since: string | null;
  lagDays: number | null;
  /** A clause that follows the table's name: "has had no rows since 2026-03-02". */
  description: string;
  /** How many times over the evidence passes the bar for reporting it. 1 or more. */
  strength: number;
  /** Figures for people and for a guard's run, such as `hours_since_last_load` and `threshold_hours`. */
  evidence: Record<string, number | string>;
}

/** A movement in a sound table, which the pipeline only carried. */
export interface Change {
  urn: string;
  /** Null for the number of rows. */
  column: string | null;
  since: string;
  observed: number;
  expected: number;
  description: string;
}

export interface Period {
  date: string;
  rows: number;
  /** The table's usual rows on such a day. */
  expected: number | null;
}

export type HopState = "sound" | "culprit" | "symptom" | "unprobed" | "boundary" | "pass-through";

export interface HopEvidence {
  urn: string;
  name: string;
  /** DataHub's entity type. */
  type: string;
  /** Hops from the subject, by the shortest way. */
  depth: number;
  state: HopState;
  why: string;
  /** What to set so that this hop can be judged. */
  configure: string | null;
  cadence: Cadence | null;
  timeColumn: string | null;
  findings: Finding[];
  /** The last four weeks, oldest first. A scheduled day with no rows is listed with 0. */
  periods: Period[];
  /** For a symptom, the culprits above it. */
  causedBy: string[];
}

/** A table that is faulty although no table above it is. */
export interface Fault
  extends Pick<Finding, "failureClass" | "column" | "since" | "lagDays" | "description" | "evidence"> {
  urn: string;
  confidence: number;
  /** From the subject to this table. */
  chain: string[];
  /** Its inputs that could not be probed, any of which may be the real cause. */
  unverifiedInputs: string[];
  /** The subject's features that the fault reaches. */
  features: string[];
}

export interface Diagnosis {
  verdict: Verdict;
  culpritUrn: string | null;
  failureClass: FailureClass | null;
  column: string | null;
  lagDays: number | null;
  confidence: number;
  /** From the subject to the culprit; with none, to where the change entered or to the first unprobed hop. */
  chain: string[];
  /** Every hop, nearest first. */
  evidence: HopEvidence[];
  subjectUrn: string;
  /** The date, or the ISO instant, that was judged. */
  asOf: string;
  summary: string;
  /** The fault that the fields above name. */
  culprit: Fault | null;
  /** Culprits on other branches. */
  otherFaults: Fault[];
  symptoms: string[];
  /** Hops that could not be probed. */
  unprobed: string[];
  /** Boundaries: sources outside the warehouse, which nothing has checked. */
  unverified: string[];
  /** Where a real-world change entered, strongest first. */
  changes: Change[];
  affectedFeatures: string[];
  deployments: string[];
  /** Models other than the subject that the culprit feeds. */
  otherModels: string[];
  edges: { upstream: string; downstream: string }[];
  /** The walk stopped at its limit. */
  truncated: boolean;
}
