import { z } from "zod";
import { nameOrUrn } from "../datahub/reference.ts";
import { detailFields, failureClass, figures, growing, hop, urns, verdictFields } from "../diagnosis/diagnosis.ts";

// The inputs and outputs of the operations on diagnoses and guards, for the CLI, HTTP, MCP and the web page. Times are
// ISO 8601.

export const MAX_REPLAY_DAYS = 366;

const metricName = z.string().regex(/^\P{Cc}{1,200}$/u, "use up to 200 printable characters");
/** `names.ts` turns a name into a URN before an operation sees it. */
const urn = nameOrUrn;
const date = z.iso.date("use a date, such as 2026-03-14");
const page = {
  limit: z.coerce.number().int().min(1).max(1000).default(50),
  offset: z.coerce.number().int().min(0).max(1e9).default(0),
};
const limits = z
  .object({ above: z.number().nullable(), below: z.number().nullable(), source: z.enum(["rule", "baseline"]) })
  .describe("Values beyond these are a regression");

const trigger = z.object({
  kind: z.enum(["metric", "alert", "guard", "request"]),
  at: z.string(),
  metric: z.string().nullable(),
  value: z.number().nullable(),
  limits: limits.nullable(),
});

const point = z.object({ timestamp: z.string(), value: z.number(), asOf: z.string().nullable() });

const closedBy = z
  .enum(["recovery", "acceptance", "removal", "rediagnosis"])
  .describe("The table recovered, was accepted, had its guard removed, or turned out to be a symptom");

const incident = z.object({
  urn: z.string(),
  tableUrn: z.string(),
  assertionUrn: z.string(),
  openedAt: z.string(),
  resolvedAt: z.string().nullable(),
  resolution: z.string().nullable(),
  closedBy: closedBy.nullable(),
});

const filing = z.object({
  id: z.string(),
  status: z
    .enum(["open", "resolved", "dismissed"])
    .describe(
      "Resolved once every culprit, or with none every metric, has recovered. Dismissed if a guard was removed, or someone closed it",
    ),
  state: z
    .enum(["diagnosing", "cleared", "inconclusive", "blamed", "repaired", "closed"])
    .describe(
      "Where the investigation stands. Repaired means that its culprits have recovered and its metrics have not",
    ),
  trigger,
  metrics: z.array(z.string()).describe("Every metric or alert that regressed with the trigger, itself included"),
  recoveredAt: z.string().nullable().describe("When the last of those recovered"),
  recheckAt: z.string().nullable().describe("When Vigil will diagnose it again, even with no further point"),
  diagnosedAt: z.string(),
  resolvedAt: z.string().nullable(),
  retrying: z.boolean().describe("A probe failed, so Vigil will diagnose it again"),
  closable: z.boolean().optional().describe("It blames no table and is still open, so a person may close it"),
  reportUrn: z.string(),
  assertionUrn: z.string().nullable(),
  incidentUrn: z.string().nullable(),
});

const row = filing.extend({
  ...verdictFields,
  evidence: z
    .array(z.object({ urn: z.string(), state: hop.shape.state, why: z.string() }))
    .describe("Up to 20 hops: those at fault, then the nearest tables"),
});

const guard = z.object({
  tableUrn: z.string(),
  assertionUrn: z.string(),
  state: z.enum(["pending", "passing", "failing", "error"]),
  reason: z.string().nullable().describe("Why it fails, or could not be probed"),
  failureClass: failureClass.nullable(),
  cadence: z.string().nullable(),
  lastRunAt: z.string().nullable(),
  nextRunAt: z.string().nullable(),
  failingSince: z.string().nullable().describe("When its incident opened, or its current run of failures began"),
  evidence: figures,
  learnedDelayHours: z.number().nullable().describe("Null until enough loads have been seen to arrive"),
  watchedFor: urns,
  symptomOf: urns.describe("For a failing table with no incident, the culprits above it"),
  incidentUrn: z.string().nullable().describe("Its open incident"),
  createdAt: z.string(),
});

const guardRun = z.object({
  at: z.string(),
  ...guard.pick({ state: true, reason: true, failureClass: true, evidence: true }).shape,
});

const diagnosisId = z
  .string()
  .trim()
  .regex(/^\P{Cc}*$/u)
  .min(1)
  .max(600);

const replayDay = z.object({
  date: z.string(),
  guard: z.enum(["pass", "fail", "error"]).describe("The worst result among the tables"),
  tableUrn: z.string().nullable().describe("The culprit, or a table that could not be judged"),
  failureClass: failureClass.nullable(),
  lagDays: z.number().nullable(),
  value: z.number().nullable().describe("The model's metric"),
  alarm: z.boolean().nullable().describe("What an alarm on the metric alone says. Null with no value or no limit"),
});

const table = z.strictObject({
  urn: urn.describe("A guarded table, by name or URN"),
});

export const DIAGNOSIS_OPERATIONS = {
  diagnoses: {
    input: z.strictObject({
      model: urn
        .optional()
        .describe(
          "Only diagnoses of this model or table, those that guards started above it, and those that blame or examined it",
        ),
      status: filing.shape.status.optional(),
      ...page,
    }),
    output: z.object({ total: z.number(), diagnoses: z.array(row) }),
  },
  explainDiagnosis: {
    input: z.strictObject({
      id: diagnosisId.describe("A diagnosis's id, its report's URN, or a model's name or URN for its latest"),
    }),
    output: growing({
      ...filing.shape,
      ...verdictFields,
      ...detailFields,
      incidents: z.array(incident),
      earlierIncidents: z.array(incident).describe("The closed incidents of verdicts that this one has replaced"),
      points: z.array(point).describe("The trigger's metric around the regression, oldest first"),
    }),
  },
  diagnose: {
    input: z.strictObject({
      urn: urn.describe("The name or URN of a model, model group, deployment, feature, dataset or dashboard"),
      asOf: z.string().max(40).optional().describe("A date through which data is due, or an ISO time. Default: now"),
      apply: z
        .boolean()
        .default(false)
        .describe("Save the diagnosis and write its report, incident and guard to DataHub. Otherwise only report it"),
    }),
    output: growing({ ...verdictFields, ...detailFields, applied: filing.nullable().describe("Null for a dry run") }),
  },
  closeDiagnosis: { input: z.strictObject({ id: diagnosisId.describe("A diagnosis's id") }), output: filing },
  metricPoints: {
    input: z.strictObject({
      model: urn,
      metric: metricName.optional().describe("Default: the one that regressed last, else one with a rule"),
      to: date.optional(),
    }),
    output: z.object({ metric: z.string().nullable(), points: z.array(point).describe("The latest 20,000 at most") }),
  },
  replay: {
    input: z.strictObject({ model: urn, from: date, to: date, metric: metricName.optional() }),
    output: z.object({
      modelUrn: z.string(),
      metric: z.string().nullable(),
      days: z.array(replayDay),
      leads: z
        .array(
          z.object({
            tableUrn: z.string(),
            guardOn: z.string(),
            alarmOn: z.string().nullable(),
            days: z.number().nullable(),
          }),
        )
        .describe("For each episode of guard failures, when the model's alarm followed"),
    }),
  },
  guards: {
    input: z.strictObject({ state: guard.shape.state.optional(), ...page }),
    output: z.object({ total: z.number(), guards: z.array(guard).describe("Failing ones first") }),
  },
  watch: {
    input: z.strictObject({ urn: urn.describe("A model, dataset or dashboard") }),
    output: z.object({
      guards: z.array(guard),
      skipped: z.array(z.object({ urn: z.string(), why: z.string() })),
      truncated: z.boolean(),
    }),
  },
  explainGuard: {
    input: table.extend(page),
    output: z.object({
      tableUrn: z.string(),
      guard: guard.nullable().describe("Null if it has been removed"),
      totalRuns: z.number(),
      runs: z.array(guardRun).describe("One page, newest first"),
      incidents: z
        .array(incident.extend({ failureClass, summary: z.string(), diagnosisIds: z.array(z.string()) }))
        .describe("The latest 50, newest first"),
    }),
  },
  runGuard: { input: table, output: guard },
  acceptGuard: { input: table, output: guard },
  removeGuard: {
    input: z.strictObject({ urn: urn.describe("A guarded table, or a model that is watched") }),
    output: z.object({ urn: z.string(), removed: urns.describe("Tables that are no longer guarded") }),
  },
};

type Operations = typeof DIAGNOSIS_OPERATIONS;
export type Input<Name extends keyof Operations> = z.output<Operations[Name]["input"]>;
export type Output<Name extends keyof Operations> = z.output<Operations[Name]["output"]>;
export type ClosedBy = z.infer<typeof closedBy>;
export type Trigger = z.infer<typeof trigger>;
export type Filing = z.infer<typeof filing>;
export type InvestigationState = Filing["state"];
export type DiagnosisRow = z.infer<typeof row>;
export type IncidentView = z.infer<typeof incident>;
export type GuardView = z.infer<typeof guard>;
export type GuardRunView = z.infer<typeof guardRun>;
export type ReplayDay = z.infer<typeof replayDay>;
