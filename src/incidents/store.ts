import { readResources, resourceIntent, resourceUrn } from "../datahub/resources.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import { type Case, type CaseServices, inTurn, type Outcome, QUEUES, type Stored } from "./case.ts";
import { rowOf, tellingFirst } from "./rows.ts";

/** A change-log record holds an aspect's old and new values, and must fit in one Kafka message. */
const RECORDED_HOPS = 200;

export async function loadCases(sql: Sql, ids: string[]): Promise<Map<string, Stored<Case>>> {
  if (ids.length === 0) return new Map();
  const rows = await sql.query<Stored<Case>>("select body, revision from cases where id = any ($1)", [ids]);
  return new Map(rows.map((row) => [row.body.id, row]));
}

function caseEntry(found: Case, outcome: Outcome): OutboxEntry {
  const { evidence, edges } = outcome.diagnosis;
  const kept = new Set(
    tellingFirst(evidence)
      .slice(0, RECORDED_HOPS)
      .map(({ urn }) => urn),
  );
  const diagnosis = {
    ...outcome.diagnosis,
    evidence: evidence.filter(({ urn }) => kept.has(urn)),
    edges: edges.filter(({ upstream, downstream }) => kept.has(upstream) && kept.has(downstream)),
  };
  const intent = resourceIntent("case", found.id, { ...found, outcome: { ...outcome, diagnosis } });
  return { key: intent.urn, kept: true, intents: [intent] };
}

/** Call it in turn. */
export async function saveCase({ outbox }: CaseServices, sql: Sql, found: Case): Promise<void> {
  const { id, subjectUrn, trigger, outcome } = found;
  const row = outcome && rowOf(found, outcome);
  const concerns = [subjectUrn, ...(trigger.kind === "guard" ? (outcome?.diagnosis.otherModels ?? []) : [])];
  await sql.query(
    `insert into cases (id, concerns, at, status, verdict, report, listed, body) values ($1, $2, $3, $4, $5, $6, $7, $8)
     on conflict (id) do update set revision = cases.revision + 1, concerns = $2, status = $4, verdict = $5, report = $6,
       listed = $7, body = $8, changed_at = now()`,
    [
      id,
      concerns,
      trigger.at,
      row?.status,
      row?.verdict,
      row?.reportUrn,
      row && JSON.stringify(row),
      JSON.stringify(found),
    ],
  );
  if (outcome) await outbox.stage(sql, [caseEntry(found, outcome)]);
}

/** Saves those of some cases that the ledger does not have, and makes their diagnoses due. Call it in turn. */
export async function addCases(services: CaseServices, sql: Sql, cases: Case[]): Promise<void> {
  const known = await loadCases(
    sql,
    cases.map(({ id }) => id),
  );
  const added = cases.filter(({ id }) => !known.has(id));
  for (const found of added) await saveCase(services, sql, found);
  const due = added.filter(({ moments }) => moments.length > 0).map(({ id }) => id);
  await services.work.mark(sql, QUEUES.diagnose, due);
}

/** Takes back any of these cases that only DataHub has, so that a lost ledger never repeats an investigation. */
export async function restoreCases(services: CaseServices, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const missing = await services.ledger.query<{ id: string }>(
    "select id from unnest($1::text[]) id except select id from cases where id = any ($1)",
    [ids],
  );
  const records = await readResources<Case>(
    services.datahub,
    "case",
    missing.map(({ id }) => id),
  );
  if (records.size > 0) await inTurn(services.ledger, (sql) => addCases(services, sql, [...records.values()]));
}

/** An open incident keeps its cases, however old. */
export async function pruneCases({ ledger, outbox }: CaseServices, before: Date): Promise<void> {
  await inTurn(ledger, async (sql) => {
    const pruned = await sql.query<{ id: string }>(
      `delete from cases where changed_at < $1 and (status, verdict) is distinct from ('open', 'pipeline_failure')
       returning id`,
      [before],
    );
    await outbox.discard(
      sql,
      pruned.map(({ id }) => resourceUrn("case", id)),
    );
  });
}
