import { isEqual, omit } from "es-toolkit";
import { type Resource, readResources, resourceIntent } from "../datahub/resources.ts";
import type { HopEvidence } from "../diagnosis/diagnosis.ts";
import { withoutRecomputedFigures } from "../diagnosis/shareable.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import {
  fromRecord,
  type Investigation,
  type InvestigationOutcome,
  type InvestigationRecord,
} from "./investigation.ts";
import { mostRelevantFirst } from "./investigation-views.ts";
import { transition } from "./lifecycle.ts";
import type { LifecycleEvent } from "./lifecycle-events.ts";
import { type LockedSql, withIncidentLock } from "./lock.ts";
import { INVESTIGATION_RECORD } from "./record-shapes.ts";
import { type IncidentServices, QUEUES } from "./services.ts";
import { unknownInvestigations, upsertInvestigation } from "./store.ts";

// Saves investigations to the ledger and to DataHub, and restores them from DataHub.

/** The record is limited to this many hops, because its old and new values must fit in one Kafka message. */
const RECORDED_HOPS = 200;

/** DataHub's copy of an investigation. */
export function investigationEntry(investigation: Investigation, outcome: InvestigationOutcome): OutboxEntry {
  const { evidence, edges } = outcome.diagnosis;
  const kept = new Set(
    mostRelevantFirst(evidence)
      .slice(0, RECORDED_HOPS)
      .map(({ urn }) => urn),
  );
  // A query can be as long as the SQL that it runs, so only the culprits' are kept. Findings' charts are left out too.
  const brief = (hop: HopEvidence): HopEvidence => ({
    ...hop,
    findings: hop.findings.map((finding) => omit(finding, ["query", "deploy", "chart"])),
  });
  const diagnosis = {
    ...outcome.diagnosis,
    evidence: evidence.filter(({ urn }) => kept.has(urn)).map(brief),
    edges: edges.filter(({ upstream, downstream }) => kept.has(upstream) && kept.has(downstream)),
  };
  const intent = resourceIntent("case", investigation.id, {
    ...investigation,
    outcome: { ...outcome, diagnosis: withoutRecomputedFigures(diagnosis) },
  });
  return { key: intent.urn, kept: true, intents: [intent] };
}

export async function saveInvestigation(
  { outbox }: IncidentServices,
  sql: LockedSql,
  investigation: Investigation,
): Promise<void> {
  await upsertInvestigation(sql, investigation);
  if (investigation.outcome) await outbox.stage(sql, [investigationEntry(investigation, investigation.outcome)]);
}

/**
 * Applies events to an investigation, withdraws reports as they require, saves it, and queues any new diagnosis. The
 * caller must have read it under the same lock, and must already have saved whatever an event files.
 */
export async function applyEvents(
  services: IncidentServices,
  sql: LockedSql,
  before: Investigation,
  events: LifecycleEvent[],
): Promise<Investigation> {
  const { reports, work } = services;
  const now = Date.now();
  let after = before;
  for (const event of events) {
    const { investigation, withdrawals } = transition(after, event, now);
    for (const { reportUrn, cause } of withdrawals) await reports.withdrawReports(sql, [reportUrn], cause);
    after = investigation;
  }
  if (isEqual(before, after)) return after;
  await saveInvestigation(services, sql, after);
  const { id, moments, recheckAt } = after;
  if (moments.length > 0 && before.moments.length === 0) await work.mark(sql, QUEUES.diagnose, [id]);
  if (services.config.explanations && after.outcome?.diagnosis !== before.outcome?.diagnosis)
    await work.mark(sql, QUEUES.explain, [id]);
  if (recheckAt !== null && recheckAt !== before.recheckAt)
    await work.runLater(sql, QUEUES.diagnose, [id], recheckAt - now);
  return after;
}

/** Restores the investigations whose record in DataHub is missing from the ledger or is newer, and resumes them. */
export async function restoreRecords(
  services: IncidentServices,
  records: Resource<InvestigationRecord>[],
): Promise<void> {
  const { ledger, reports, work, outbox } = services;
  const wanted = async (sql: Sql): Promise<typeof records> => {
    const unknown = await unknownInvestigations(
      sql,
      records.map(({ id }) => id),
    );
    const newer = await outbox.records.newerAmong(sql, records);
    return records.filter((record) => unknown.includes(record.id) || newer.includes(record));
  };
  const found = await wanted(ledger);
  if (found.length === 0) return;
  // A report can be withdrawn only once the ledger has it back too.
  await reports.followDocuments(found.flatMap(({ body }) => body.outcome?.reportUrn ?? []));
  await withIncidentLock(ledger, async (sql) => {
    const taken = await wanted(sql);
    for (const investigation of taken.map(({ body }) => fromRecord(body))) {
      const { id, moments, recheckAt } = investigation;
      await saveInvestigation(services, sql, investigation);
      if (moments.length > 0 || recheckAt !== null) await work.mark(sql, QUEUES.diagnose, [id]);
    }
    await outbox.records.accept(sql, taken, ({ urn }) => urn);
  });
}

/**
 * Reads some investigations' records from DataHub, and restores those that the ledger lacks or has an older copy of.
 */
export async function refreshInvestigations(services: IncidentServices, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const parsing = { shape: INVESTIGATION_RECORD, log: services.log };
  const records = await readResources<InvestigationRecord>(services.datahub, "case", ids, parsing);
  await restoreRecords(services, [...records.values()]);
}

/** Restores any of these investigations that only DataHub has, so that none is repeated after the ledger is lost. */
export async function restoreInvestigations(services: IncidentServices, ids: string[]): Promise<void> {
  await refreshInvestigations(services, await unknownInvestigations(services.ledger, ids));
}
