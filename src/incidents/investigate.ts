import { clamp } from "es-toolkit";
import pMap from "p-map";
import { digest } from "../base/digest.ts";
import { type Due, parseDue } from "../diagnosis/due.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Input, Output } from "./api.ts";
import { prepareBlame, stillCurrent } from "./blame.ts";
import {
  type Case,
  type CaseServices,
  faultsOf,
  inTurn,
  newCase,
  type Outcome,
  OvertakenError,
  plainTrigger,
  QUEUES,
  type Stored,
  untilCurrent,
} from "./case.ts";
import { prepareOutcome, supersedes } from "./conclude.ts";
import { type Examination, examine } from "./examine.ts";
import { assertionUrnOf, type Guard, openIncidentOf, signatureOf } from "./guards/guard.ts";
import { guardCase } from "./guards/run.ts";
import { findGuards, loadGuards, saveGuard } from "./guards/store.ts";
import { filingOf } from "./rows.ts";
import { addCases, loadCases, restoreCases, saveCase } from "./store.ts";

/** How long a warehouse may be away before anyone is told that a diagnosis could not be made. */
const PATIENCE_MS = 8000;
/** A table that is missing gets a minute, in case a rebuild is swapping it. */
const RETRY_FOR_MS = { passing: 86_400_000, permanent: 60_000 };

function examineFor(services: CaseServices, subject: string, due: Due): Promise<Examination> {
  return examine(services, subject, due, (tables) => findGuards(services, tables));
}

async function requireRevision(sql: Sql, { body, revision }: Stored<Case>): Promise<void> {
  if (((await loadCases(sql, [body.id])).get(body.id)?.revision ?? 0) !== revision) throw new OvertakenError();
}

/** Saves what came of a case's first moment. After an outage that moment stays, and is tried again ever less often. */
async function file(services: CaseServices, stored: Stored<Case>, examination: Examination): Promise<Case> {
  const { body: found } = stored;
  const { diagnosis, outage } = examination;
  const now = Date.now();
  const waited = now - (found.outageSince ?? now);
  const doubtful = !diagnosis.culprit || faultsOf(diagnosis).some((fault) => fault.unverifiedInputs.length > 0);
  const holding = outage && doubtful && waited < PATIENCE_MS && found.trigger.kind !== "request";
  const concluding = !holding && supersedes(examination, found.outcome?.diagnosis);
  const conclude = concluding ? await prepareOutcome(services, found, examination) : undefined;
  const retrying = outage && waited < RETRY_FOR_MS[outage];
  return inTurn(services.ledger, async (sql) => {
    await requireRevision(sql, stored);
    const outcome = (await conclude?.(sql)) ?? found.outcome;
    const moments = retrying ? found.moments : outcome?.diagnosis.culprit ? [] : found.moments.slice(1);
    const filed = { ...found, outcome, moments, outageSince: retrying ? now - waited : null };
    await saveCase(services, sql, filed);
    if (retrying) await services.work.runLater(sql, QUEUES.diagnose, [found.id], clamp(waited / 4, 500, 900_000));
    return filed;
  });
}

/** Guards raise no second incident on a table, and none on one whose guard someone has removed. */
function isBlamable(guard: Guard | undefined): boolean {
  return !openIncidentOf(guard) && !guard?.removed;
}

/** A failing guard files a case only as the culprit with no incident yet, or if the walk was too long to tell. */
function hasNews({ subjectUrn, outcome }: Case, { diagnosis, guards }: Examination): boolean {
  const guard = guards.get(subjectUrn);
  return outcome !== null || diagnosis.truncated || (diagnosis.culpritUrn === subjectUrn && isBlamable(guard));
}

/** Leaves a symptom's case to its culprits, so that one fault has one report whichever guard failed first. */
async function handOver(
  services: CaseServices,
  stored: Stored<Case>,
  { diagnosis, guards }: Examination,
): Promise<void> {
  const { id, subjectUrn } = stored.body;
  const culprits = faultsOf(diagnosis).flatMap(({ urn }) => (urn === subjectUrn ? [] : urn));
  const unblamed = culprits.filter((urn) => isBlamable(guards.get(urn)));
  const cases = unblamed.map((urn) => guardCase(urn, guards.get(urn), Date.now()));
  await restoreCases(
    services,
    cases.map((one) => one.id),
  );
  const finding = diagnosis.evidence.find(({ urn }) => urn === subjectUrn)?.findings[0];
  await inTurn(services.ledger, async (sql) => {
    await requireRevision(sql, stored);
    await sql.query("delete from cases where id = $1", [id]);
    await addCases(services, sql, cases);
    const guard = (await loadGuards(sql, [subjectUrn])).get(subjectUrn)?.body;
    if (!finding || guard?.lastRun?.status !== "fail") return;
    await saveGuard(services, sql, { ...guard, explained: { signature: signatureOf(finding), culprits } }, guard);
  });
}

/** Takes one step in a case, and says whether another is due at once. */
async function step(services: CaseServices, id: string): Promise<boolean> {
  const stored = (await loadCases(services.ledger, [id])).get(id);
  const [moment] = stored?.body.moments ?? [];
  if (!stored || moment === undefined) return false;
  const byGuard = stored.body.trigger.kind === "guard";
  const due = byGuard
    ? { instant: Date.now() }
    : moment.length > 10
      ? { instant: Date.parse(moment) }
      : { date: moment };
  const examination = await examineFor(services, stored.body.subjectUrn, due);
  if (byGuard && !hasNews(stored.body, examination)) return handOver(services, stored, examination).then(() => false);
  const { moments, outageSince } = await file(services, stored, examination);
  return moments.length > 0 && outageSince === null;
}

export async function investigate(services: CaseServices, id: string, signal: AbortSignal): Promise<void> {
  while (await untilCurrent(() => step(services, id))) signal.throwIfAborted();
}

/** Asking again on the same day, with the same answer and the same incidents, gives the same case. */
async function requestedCase(services: CaseServices, examination: Examination): Promise<Case> {
  const { diagnosis } = examination;
  const { subjectUrn, asOf } = diagnosis;
  const draft = newCase("", subjectUrn, plainTrigger("request", Date.now()), asOf);
  const blames = await pMap(faultsOf(diagnosis), (fault) => prepareBlame(services, draft, examination, fault), {
    concurrency: 4,
  });
  const incidents = blames.map(({ incidentUrn }) => incidentUrn).sort();
  return { ...draft, id: digest(["request", subjectUrn, asOf.slice(0, 10), diagnosis.verdict, incidents]) };
}

export function diagnoseOnRequest(
  services: CaseServices,
  { urn, asOf, apply }: Input<"diagnose">,
): Promise<Output<"diagnose">> {
  const { ledger, outbox } = services;
  return untilCurrent(async () => {
    const due = asOf === undefined ? { instant: Date.now() } : parseDue(asOf);
    if (!apply) {
      const { diagnosis } = await examine(services, urn, due, (tables) => loadGuards(ledger, tables));
      return { ...diagnosis, applied: null };
    }
    const examination = await examineFor(services, urn, due);
    const draft = await requestedCase(services, examination);
    await restoreCases(services, [draft.id]);
    const known = (await loadCases(ledger, [draft.id])).get(draft.id)?.body;
    for (const table of examination.culprits.keys()) await stillCurrent(ledger, table, examination.guards.get(table));
    const filed = known ?? (await file(services, { body: draft, revision: 0 }, examination));
    const outcome = filed.outcome as Outcome;
    await outbox.publishNow([
      outcome.reportUrn,
      ...outcome.incidents.flatMap((one) => [one.urn, assertionUrnOf(one.tableUrn)]),
    ]);
    return { ...examination.diagnosis, applied: filingOf(filed, outcome) };
  });
}
