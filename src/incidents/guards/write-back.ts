import { mapValues } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import type { Intent } from "../../datahub/intent.ts";
import { resourceIntent } from "../../datahub/resources.ts";
import { TAGS } from "../../datahub/vocabulary.ts";
import type { FailureClass } from "../../diagnosis/diagnosis.ts";
import type { OutboxEntry } from "../../outbox/outbox.ts";
import {
  assertionUrnOf,
  type Guard,
  type GuardRun,
  type Incident,
  incidentIdOf,
  incidentUrnOf,
  openIncidentOf,
} from "../guard.ts";
import { isoOf } from "../investigation.ts";

// Builds the outbox entries that show a guard, its runs and its incident in DataHub.

/** DataHub's incident type, and the heading that its Quality tab files the assertion under. */
const KINDS: Record<FailureClass, [incident: string, assertion: string]> = {
  stale: ["FRESHNESS", "Freshness"],
  empty_load: ["VOLUME", "Volume"],
  volume_loss: ["VOLUME", "Volume"],
  duplication: ["FIELD", "Uniqueness"],
  null_spike: ["FIELD", "Completeness"],
  distribution_shift: ["FIELD", "Distribution"],
  invalid_values: ["FIELD", "Validity"],
  logic_change: ["SQL", "SQL"],
  schema_change: ["DATA_SCHEMA", "Schema"],
};

const RESULTS: Record<GuardRun["status"], string> = { pass: "SUCCESS", fail: "FAILURE", unknown: "ERROR" };
/** DataHub files an assertion under the tool that runs it, and resolves a platform from its URN alone. */
const PLATFORM = { platform: "urn:li:dataPlatform:vigil" };
const DESCRIPTION = "Vigil: loads on time, with its usual columns, keys, volume and values";

/**
 * A guard checks every failure class, and its assertion takes the type of the last one that it caught. DataHub's volume
 * and field types state one fixed condition, which a learned baseline is not, so those use the custom type. No
 * assertion is scoped to a column, because DataHub 1.5 takes no results for those.
 */
function assertionInfoOf({ tableUrn: entity, thresholdHours, incident, cadence }: Guard): object {
  const about = { description: DESCRIPTION, source: { type: "EXTERNAL" } };
  const failureClass = incident?.failureClass ?? (cadence === "static" ? "schema_change" : "stale");
  // A freshness assertion states an interval, which a table with no known schedule is not held to.
  if (failureClass !== "stale" || thresholdHours === null)
    return { ...about, type: "CUSTOM", customAssertion: { type: KINDS[failureClass][1], entity } };
  const schedule = { type: "FIXED_INTERVAL", fixedInterval: { unit: "HOUR", multiple: thresholdHours } };
  return { ...about, type: "FRESHNESS", freshnessAssertion: { type: "DATASET_CHANGE", entity, schedule } };
}

/** The guard's record leaves out what changes with every run, so that a quiet table causes no writes but its runs. */
export function guardEntry(guard: Guard): OutboxEntry {
  const { tableUrn, removed, incident, arrivals } = guard;
  const record: Guard = { ...guard, epoch: 0, lastRun: null, arrivals: { ...arrivals, latest: null } };
  const urn = assertionUrnOf(tableUrn);
  const tag: Intent = { urn: tableUrn, create: "never", tags: { [TAGS.rootCause]: Boolean(openIncidentOf(guard)) } };
  const intents: Intent[] = [
    resourceIntent("guard", digest(tableUrn), record),
    {
      urn,
      create: "always",
      aspects: { assertionInfo: assertionInfoOf(guard), dataPlatformInstance: PLATFORM, status: { removed } },
    },
    ...(incident ? [tag] : []),
  ];
  return { key: urn, kept: !removed, intents };
}

export function runEntry(tableUrn: string, { at, status, reason, failureClass, evidence }: GuardRun): OutboxEntry {
  const urn = assertionUrnOf(tableUrn);
  const nativeResults = {
    ...mapValues(evidence, String),
    ...(failureClass && { failure_class: failureClass }),
    ...(reason && { reason }),
  };
  const error = status === "unknown" && { error: { type: "UNKNOWN_ERROR", properties: { message: reason } } };
  const value = {
    timestampMillis: at,
    runId: isoOf(at),
    status: "COMPLETE",
    assertionUrn: urn,
    asserteeUrn: tableUrn,
    result: { type: RESULTS[status], nativeResults, ...error },
  };
  const intent: Intent = { urn, create: "always", timeseries: [{ aspect: "assertionRunEvent", value }] };
  return { key: `${urn}@${at}`, kept: false, intents: [intent] };
}

export const noteUrnOf = (tableUrn: string, number: number): string => `urn:li:post:${incidentIdOf(tableUrn, number)}`;

/**
 * People assign, rank and annotate an open incident, so it is written once, and resolving it changes only its status. A
 * post cannot be soft-deleted, so the note is detached from its table and then hard-deleted.
 */
export function incidentEntry(tableUrn: string, incident: Incident, actor: string): OutboxEntry {
  const { number, failureClass, summary, text, openedAt, resolvedAt, resolution } = incident;
  const [urn, noteUrn] = [incidentUrnOf(tableUrn, number), noteUrnOf(tableUrn, number)];
  const opened = { time: openedAt, actor };
  const incidentInfo = {
    type: KINDS[failureClass][0],
    title: summary,
    description: text,
    entities: [tableUrn],
    status: { state: "ACTIVE", lastUpdated: opened },
    source: { type: "ASSERTION_FAILURE", sourceUrn: assertionUrnOf(tableUrn) },
    created: opened,
  };
  const note = (time: number, title: string, description: string): object => ({
    type: "ENTITY_ANNOUNCEMENT",
    content: { type: "TEXT", title: `${isoOf(time).slice(0, 10)}: ${title}`, description },
    created: openedAt,
    lastModified: time,
  });
  if (resolvedAt === null) {
    const postInfo = { ...note(openedAt, summary, text), target: tableUrn };
    const intents: Intent[] = [
      { urn, create: "once", table: tableUrn, initial: { incidentInfo } },
      { urn: noteUrn, create: "once", table: tableUrn, initial: { postInfo } },
    ];
    return { key: urn, kept: true, intents };
  }
  const status = { state: "RESOLVED", message: resolution, lastUpdated: { time: resolvedAt, actor } };
  const postInfo = note(resolvedAt, "resolved", "This note is withdrawn.");
  const intents: Intent[] = [
    { urn, create: "once", table: tableUrn, initial: { incidentInfo }, resolution: status },
    { urn: noteUrn, create: "never", aspects: { postInfo }, remove: true },
  ];
  return { key: urn, kept: false, intents };
}
