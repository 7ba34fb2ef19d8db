import pMap from "p-map";
import { digest } from "../../base/digest.ts";
import { currentOwners } from "../../datahub/owners.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Examination } from "../examine.ts";
import { faultsOf, type Investigation, type InvestigationOutcome } from "../investigation.ts";
import type { LockedSql } from "../lock.ts";
import { reasonKeyOf, verdictKeyOf } from "../outcome.ts";
import type { IncidentServices } from "../services.ts";
import { type Blame, prepareBlame, prepareRelease } from "./open-incident.ts";
import { noticeDiagnosisOf } from "./reading.ts";
import { reportOf } from "./report.ts";

// Filing a verdict means saving its report, opening its incidents, and notifying the owners.

const MAX_RELATED = 20;

/** What would be filed for a diagnosis, if the state table calls for that. */
export interface FilingDraft {
  outcome: InvestigationOutcome;
  blames: Blame[];
}

export async function draftOutcome(
  services: IncidentServices,
  investigation: Investigation,
  examination: Examination,
): Promise<FilingDraft> {
  const { id, reportCount } = investigation;
  const { diagnosis } = examination;
  const blames = await pMap(faultsOf(diagnosis), (fault) => prepareBlame(services, investigation, examination, fault), {
    concurrency: 4,
  });
  const reportId = digest([id, verdictKeyOf(diagnosis), ...(reportCount > 0 ? [reportCount] : [])]);
  const reportUrn = `urn:li:document:vigil-report-${reportId}`;
  const incidents = blames.map(({ incident }) => incident);
  return { outcome: { diagnosis, diagnosedAt: Date.now(), reportUrn, incidents }, blames };
}

/** Reads all that filing a draft needs. The function returned saves its incidents, its report and its message. */
export async function prepareFiling(
  services: IncidentServices,
  investigation: Investigation,
  { diagnosis, guards }: Examination,
  { outcome, blames }: FilingDraft,
): Promise<(sql: LockedSql) => Promise<InvestigationOutcome>> {
  const { datahub, reports, notices, log } = services;
  const { id, subjectUrn, trigger, outcome: earlier } = investigation;
  const { reportUrn, diagnosedAt } = outcome;
  const faults = faultsOf(diagnosis);
  const symptoms = (earlier?.incidents ?? []).flatMap(({ tableUrn }) =>
    diagnosis.symptoms.includes(tableUrn) ? (guards.get(tableUrn) ?? []) : [],
  );
  const models = trigger.kind === "guard" ? diagnosis.otherModels : [];
  const versions = (diagnosis.serving ?? []).map(({ urn }) => urn);
  const [releases, owners, saveReport] = await Promise.all([
    pMap(symptoms, (guard) => prepareRelease(services, id, guard), { concurrency: 4 }),
    faults.length > 0 ? [] : currentOwners(datahub, subjectUrn, versions),
    reports.prepareReport({
      urn: reportUrn,
      ...reportOf(diagnosis, trigger, diagnosedAt),
      dependsOn: [
        subjectUrn,
        ...versions.slice(0, MAX_RELATED),
        ...faults.slice(0, MAX_RELATED).map(({ urn }) => urn),
        ...models.slice(0, MAX_RELATED),
      ],
      incidents: outcome.incidents.map(({ urn }) => urn),
    }),
  ]);

  return async (sql) => {
    const incidents = await pMap(blames, (blame) => blame.commit(sql), { concurrency: 1 });
    for (const release of releases) await release(sql);
    await saveReport(sql);
    if (faults.length === 0) {
      const event = diagnosis.verdict === "inconclusive" ? "diagnosis.inconclusive" : "diagnosis.cleared";
      // DataHub's UI has no page for a deployment, so the message links to its model.
      const subject = (entityTypeOf(subjectUrn) === "mlModelDeployment" && versions[0]) || subjectUrn;
      const about = { subject, entity: diagnosis.chain.slice(1).at(-1) ?? subject, reason: diagnosis.summary };
      // The notice's key leaves out the report, so that owners hear each verdict and reason once, however often it
      // returns.
      const cause = digest([id, verdictKeyOf(diagnosis), reasonKeyOf(diagnosis)]);
      await notices.stage(sql, [{ cause, event, owners, ...about, diagnosis: noticeDiagnosisOf(investigation) }]);
    }
    sql.afterCommit(() =>
      log.info({ urn: subjectUrn, verdict: diagnosis.verdict, report: reportUrn }, diagnosis.summary),
    );
    return { ...outcome, incidents };
  };
}
