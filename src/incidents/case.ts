import { UnavailableError } from "../base/errors.ts";
import type { Diagnosis, Fault } from "../diagnosis/diagnosis.ts";
import type { Services } from "../jobs/services.ts";
import type { Ledger, Sql } from "../ledger/ledger.ts";
import type { Warehouses } from "../warehouse/warehouses.ts";
import type { IncidentView, Trigger } from "./api.ts";

export interface Outcome {
  diagnosis: Diagnosis;
  diagnosedAt: number;
  reportUrn: string;
  /** One for each fault, the culprit's first. */
  incidents: IncidentView[];
}

/** One investigation, as stored in the ledger and in its platformResource alike. Times are milliseconds since 1970. */
export interface Case {
  id: string;
  subjectUrn: string;
  trigger: Trigger;
  /** Dates or times still to be diagnosed, oldest first. */
  moments: string[];
  /** The latest day of the regression that has been given a moment. */
  through: string;
  /** When a probe first failed for the first of its moments. */
  outageSince: number | null;
  /** When the metric or alert that started it recovered. */
  recoveredAt: number | null;
  outcome: Outcome | null;
}

/** A record as it was read. It can be replaced only while its revision is still this one. */
export interface Stored<Body> {
  body: Body;
  revision: number;
}

/** What a diagnosis does to memories. The daemon passes these in. */
export interface Reports {
  prepareReport(report: {
    urn: string;
    title: string;
    text: string;
    dependsOn: string[];
    incidents: string[];
  }): Promise<(sql: Sql) => Promise<void>>;
  withdrawReports(sql: Sql, urns: string[], cause: string): Promise<void>;
  /** Takes back into the ledger any of these documents that only DataHub has. */
  followDocuments(urns: string[]): Promise<void>;
  setDoubt(
    sql: Sql,
    doubt: { incident: string; culprit: string; summary: string; time: number },
    entities: string[],
  ): Promise<void>;
  liftDoubt(sql: Sql, incident: string): Promise<void>;
}

export interface CaseServices extends Services {
  warehouses: Warehouses;
  reports: Reports;
}

/** The handlers that this code gives work to. */
export const QUEUES = {
  judge: "judge-metrics",
  diagnose: "diagnose",
  guards: "run-guards",
};

/** Something was saved between our reading it and our saving, so our evidence may be the older. */
export class OvertakenError extends UnavailableError {
  override name = "OvertakenError";
  override message = "a guard or diagnosis changed meanwhile: try again";
}

export async function untilCurrent<Result>(attempt: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof OvertakenError) || tries > 5) throw error;
    }
  }
}

/** Cases and guards refer to each other and change seldom, so their writers take turns and cannot deadlock. */
export function inTurn<Result>(ledger: Ledger, body: (sql: Sql) => Promise<Result>): Promise<Result> {
  return ledger.transaction(async (sql) => {
    await sql.query("select pg_advisory_xact_lock(hashtext('vigil.cases'))");
    return body(sql);
  });
}

export function newCase(id: string, subjectUrn: string, trigger: Trigger, moment: string): Case {
  const unexamined = { outageSince: null, recoveredAt: null, outcome: null };
  return { id, subjectUrn, trigger, moments: [moment], through: moment.slice(0, 10), ...unexamined };
}

export function plainTrigger(kind: Trigger["kind"], at: number): Trigger {
  return { kind, at: isoOf(at), metric: null, value: null, limits: null };
}

export function faultsOf({ culprit, otherFaults }: Diagnosis): Fault[] {
  return culprit ? [culprit, ...otherFaults] : [];
}

export function isoOf(time: number): string;
export function isoOf(time: number | null): string | null;
export function isoOf(time: number | null): string | null {
  return time === null ? null : new Date(time).toISOString();
}
