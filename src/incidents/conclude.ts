import pMap from "p-map";
import { digest } from "../base/digest.ts";
import { currentOwners } from "../datahub/owners.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import type { Sql } from "../ledger/ledger.ts";
import { prepareBlame, prepareRelease } from "./blame.ts";
import { type Case, type CaseServices, faultsOf, type Outcome } from "./case.ts";
import type { Examination } from "./examine.ts";
import { reportOf } from "./report.ts";

const MAX_RELATED = 20;

/** What a diagnosis comes to. Two with the same gist are one report. */
function gistOf(diagnosis: Diagnosis): string {
  const culprits = faultsOf(diagnosis).map(({ urn }) => urn);
  return digest([diagnosis.verdict, culprits.sort()]);
}

/** Whether a further look at a case replaces its verdict. Blame is lifted by a guard that passes, never by a diagnosis. */
export function supersedes({ diagnosis, outage }: Examination, earlier: Diagnosis | undefined): boolean {
  if (!earlier) return true;
  if (gistOf(diagnosis) === gistOf(earlier) || diagnosis.verdict === "inconclusive") return false;
  return !earlier.culprit || (diagnosis.culprit !== null && !outage);
}

/** Reads all that a verdict's consequences need. The function returned commits them; call it in turn. */
export async function prepareOutcome(
  services: CaseServices,
  found: Case,
  examination: Examination,
): Promise<(sql: Sql) => Promise<Outcome>> {
  const { datahub, reports, notices, log } = services;
  const { diagnosis, guards } = examination;
  const { id, subjectUrn, trigger, outcome: earlier } = found;
  const diagnosedAt = Date.now();
  const faults = faultsOf(diagnosis);
  const excused = (earlier?.incidents ?? []).flatMap(({ tableUrn }) =>
    diagnosis.symptoms.includes(tableUrn) ? (guards.get(tableUrn) ?? []) : [],
  );
  const [blames, releases, owners] = await Promise.all([
    pMap(faults, (fault) => prepareBlame(services, found, examination, fault), { concurrency: 4 }),
    pMap(excused, (guard) => prepareRelease(services, found, guard), { concurrency: 4 }),
    faults.length > 0 ? [] : currentOwners(datahub, subjectUrn),
    earlier && reports.followDocuments([earlier.reportUrn]),
  ]);
  const reportId = digest([id, gistOf(diagnosis)]);
  const reportUrn = `urn:li:document:vigil-report-${reportId}`;
  const models = trigger.kind === "guard" ? diagnosis.otherModels : [];
  const saveReport = await reports.prepareReport({
    urn: reportUrn,
    ...reportOf(diagnosis, trigger, diagnosedAt),
    dependsOn: [subjectUrn, ...faults.slice(0, MAX_RELATED).map(({ urn }) => urn), ...models.slice(0, MAX_RELATED)],
    incidents: blames.map(({ incidentUrn }) => incidentUrn),
  });

  return async (sql) => {
    const incidents = await pMap(blames, (blame) => blame.commit(sql), { concurrency: 1 });
    for (const release of releases) await release(sql);
    await saveReport(sql);
    if (earlier) await reports.withdrawReports(sql, [earlier.reportUrn], "a later diagnosis has replaced it");
    const resolution = incidents[0]?.resolution;
    if (resolution) await reports.withdrawReports(sql, [reportUrn], resolution);
    if (faults.length === 0) {
      const event = diagnosis.verdict === "inconclusive" ? "diagnosis.inconclusive" : "diagnosis.cleared";
      const about = { subject: subjectUrn, entity: diagnosis.chain.at(-1) ?? subjectUrn, reason: diagnosis.summary };
      await notices.stage(sql, [{ cause: reportId, event, owners, ...about }]);
    }
    sql.afterCommit(() =>
      log.info({ urn: subjectUrn, verdict: diagnosis.verdict, report: reportUrn }, diagnosis.summary),
    );
    return { diagnosis, diagnosedAt, reportUrn, incidents };
  };
}
