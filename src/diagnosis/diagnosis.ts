// An optional field is absent only where it does not apply, or from a diagnosis that version 0.1 stored.

/** In the order in which they are reported when one table has several: the earlier explains the later. */
export const FAILURE_CLASSES = [
  "logic_change",
  "schema_change",
  "stale",
  "empty_load",
  "duplication",
  "invalid_values",
  "null_spike",
  "volume_loss",
  "distribution_shift",
] as const;
export type FailureClass = (typeof FAILURE_CLASSES)[number];

export type Verdict = "pipeline_failure" | "real_world_anomaly" | "inconclusive";

/** `irregular` loads on some days with no pattern. `unknown` has too short a history to tell. */
export type Cadence = "hourly" | "daily" | "weekdays" | "weekly" | "monthly" | "irregular" | "static" | "unknown";

/** A change to the SQL that builds a table, as DataHub recorded it. */
export interface Deploy {
  /** The entity that holds the SQL, such as a dbt model. */
  urn: string;
  /** When DataHub stored the new version, and for whom. With a connector, these are the ingestion's time and user. */
  at: string;
  actor: string;
  /** A unified diff. */
  diff: string;
}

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
  /** SQL that shows it in the warehouse. */
  query?: string | null;
  /** For a `logic_change`. */
  deploy?: Deploy;
  /** Figures that came from running the catalog's SQL. They are for the page and the CLI, and never leave Vigil. */
  recomputed?: Record<string, number | string>;
}

/** A movement in a sound table, which the pipeline only carried. */
export interface Change {
  urn: string;
  /** Null for the number of rows. */
  column: string | null;
  since: string;
  /** It still holds in the latest period. */
  ongoing?: boolean;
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
  /** How it was judged. */
  method?: "recomputation" | "statistics" | null;
  /** What was seen and not blamed, and why its SQL was not run. Each is a clause that follows its name. */
  notes?: string[];
  /** It passes only because someone accepted a fault. */
  accepted?: boolean;
}

/** A table with a fault that reaches the subject, and that no fault above it explains. */
export interface Fault extends Omit<Finding, "strength"> {
  urn: string;
  /** Its owners, or its dbt twin's. */
  owners?: string[];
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
  /** What to do next, in a sentence or two. */
  nextStep?: string;
  /** The fault that the fields above name. */
  culprit: Fault | null;
  /** The other culprits. */
  otherFaults: Fault[];
  symptoms: string[];
  /** Hops that could not be probed. */
  unprobed: string[];
  /** Boundaries: sources outside the warehouse, which nothing has checked. */
  unverified: string[];
  /** Where a real-world change entered: those still going on first, then the strongest. */
  changes: Change[];
  affectedFeatures: string[];
  deployments: string[];
  /** Models other than the subject that the culprit feeds. */
  otherModels: string[];
  edges: { upstream: string; downstream: string }[];
  /** The walk stopped at its limit. */
  truncated: boolean;
}
