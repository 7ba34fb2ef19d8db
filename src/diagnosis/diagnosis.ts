import { z } from "zod";

// The shape of a diagnosis. The API serves these schemas, and the types are derived from them. An optional field is
// absent only where it does not apply, or from a diagnosis that version 0.1 stored.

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

/** `irregular` loads on some days with no pattern. `unknown` has too short a history to tell. */
export type Cadence = "hourly" | "daily" | "weekdays" | "weekly" | "monthly" | "irregular" | "static" | "unknown";

export const urns = z.array(z.string());
export const figures = z.record(z.string(), z.union([z.number(), z.string()]));

/** An object that later versions may add fields to, which a client that validates must not refuse. */
export function growing<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.object(shape).meta({ additionalProperties: true });
}

export const failureClass = z.enum(FAILURE_CLASSES);

const finding = {
  failureClass,
  column: z.string().nullable(),
  since: z.string().nullable().describe("The first bad date"),
  lagDays: z.number().nullable(),
  description: z.string().describe("A clause that follows the table's name"),
  /** Figures for people and for a guard's run, such as `hours_since_last_load` and `threshold_hours`. */
  evidence: figures,
  query: z.string().nullish().describe("SQL that shows it in the warehouse"),
  deploy: growing({
    urn: z.string(),
    at: z.string(),
    notBefore: z.string().optional(),
    actor: z.string(),
    diff: z.string(),
  })
    .optional()
    .describe(
      "For a logic_change: when DataHub stored the new SQL, when it last saw the old, for whom, and a unified diff",
    ),
  /** These are never written to DataHub or sent in a notification. */
  recomputed: figures.optional().describe("Figures from running the catalog's SQL. MCP leaves them out"),
};

const series = z.array(z.number().nullable());

const findingChart = growing({
  measure: z.string().describe("What is charted, such as the share of nulls in a column"),
  isShare: z.boolean(),
  dates: z.array(z.string()).describe("The periods, oldest first. Each series has a figure for each"),
  values: series,
  usual: series,
  faultyDates: z.array(z.string()).describe("Empty if the fault concerns the whole table"),
  recomputed: growing({ name: z.string(), values: series })
    .optional()
    .describe("The same figure from running the catalog's SQL. MCP leaves it out"),
});

export const hop = growing({
  urn: z.string(),
  name: z.string(),
  type: z.string(),
  /** The number of hops from the subject, by the shortest way. */
  depth: z.number(),
  state: z.enum(["sound", "culprit", "symptom", "unprobed", "boundary", "pass-through"]),
  why: z.string(),
  configure: z.string().nullable().describe("What to set so that this hop can be judged"),
  cadence: z.string().nullable(),
  timeColumn: z.string().nullable(),
  unjudgedFrom: z.string().optional().describe("The rows from this date on are loaded, but not yet due to be judged"),
  findings: z.array(growing({ ...finding, chart: findingChart.optional() })),
  periods: z
    .array(growing({ date: z.string(), rows: z.number(), expected: z.number().nullable() }))
    .describe("Rows per period beside the baseline, oldest first"),
  /** For a symptom, the culprits above it. */
  causedBy: urns,
  method: z.enum(["recomputation", "statistics"]).nullish().describe("How it was judged"),
  notes: z.array(z.string()).optional().describe("What was seen and not blamed, as clauses that follow its name"),
  accepted: z.boolean().optional().describe("It passes only because someone accepted a fault"),
});

const fault = growing({
  ...finding,
  urn: z.string(),
  /** Its owners, or its dbt twin's. */
  owners: urns.optional(),
  confidence: z.number(),
  chain: urns,
  /** Its inputs that could not be probed, any of which may be the real cause. */
  unverifiedInputs: urns,
  /** The subject's features that the fault reaches. */
  features: urns,
});

/** The fields that a list of diagnoses shows. */
export const verdictFields = {
  verdict: z.enum(["pipeline_failure", "real_world_anomaly", "inconclusive"]),
  culpritUrn: z.string().nullable(),
  failureClass: failureClass.nullable(),
  column: z.string().nullable(),
  lagDays: z.number().nullable(),
  confidence: z.number(),
  summary: z.string(),
  subjectUrn: z.string(),
  asOf: z.string().describe("The date, or the time, that was judged"),
  /** From the subject to the culprit. With none, to where the change entered or to the first unprobed hop. */
  chain: urns,
};

export const detailFields = {
  evidence: z.array(hop).describe("Every hop, nearest first"),
  edges: z.array(z.object({ upstream: z.string(), downstream: z.string() })),
  nextStep: z.string().optional().describe("What to do next"),
  /** The fault that `culpritUrn` names. `otherFaults` has the other culprits. */
  culprit: fault.nullable(),
  otherFaults: z.array(fault),
  symptoms: urns,
  unprobed: urns,
  unverified: urns.describe("Sources outside the warehouse"),
  /** Where a real-world change entered: those still going on first, then the strongest. */
  changes: z.array(
    growing({
      urn: z.string(),
      column: z.string().nullable(),
      since: z.string(),
      ongoing: z.boolean().optional(),
      observed: z.number(),
      expected: z.number(),
      description: z.string(),
    }),
  ),
  affectedFeatures: urns,
  deployments: urns,
  /** Models other than the subject that the culprits feed. */
  otherModels: urns,
  dashboards: z
    .array(z.object({ urn: z.string(), title: z.string() }))
    .optional()
    .describe("The dashboards and charts, other than the subject, that the culprits feed"),
  modelParents: urns.optional().describe("The groups and deployments of the models that the culprits feed"),
  serving: z
    .array(z.object({ urn: z.string(), why: z.string() }))
    .optional()
    .describe("For a model group or a deployment, the version that was examined, and why that one"),
  /** The walk stopped at its limit. */
  truncated: z.boolean(),
};

export type Diagnosis = z.infer<z.ZodObject<typeof verdictFields & typeof detailFields>>;
export type Verdict = Diagnosis["verdict"];
export type HopEvidence = z.infer<typeof hop>;
export type HopState = HopEvidence["state"];
export type FindingChart = z.infer<typeof findingChart>;
export type Period = HopEvidence["periods"][number];

/** A table with a fault that reaches the subject, and that no fault above it explains. */
export type Fault = z.infer<typeof fault>;

/** A real-world change in a sound table, which the pipeline only passed on. */
export type DataChange = Diagnosis["changes"][number];

/** One thing that is wrong with one table. */
export interface Finding extends z.infer<z.ZodObject<typeof finding>> {
  /** The evidence divided by the threshold for reporting it, so 1 or more. */
  strength: number;
}

/** A change to the SQL that builds a table. With a connector, `at` and `actor` are the ingestion's time and user. */
export type Deploy = NonNullable<Finding["deploy"]>;
