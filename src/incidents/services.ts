import type { ProfileCache } from "../diagnosis/observe/profile-cache.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { MetricServices } from "../metrics/judge.ts";

/** The memory operations that a diagnosis needs. The daemon passes them in, so this folder need not import `memory`. */
export interface Reports {
  prepareReport(report: {
    urn: string;
    title: string;
    text: string;
    dependsOn: string[];
    incidents: string[];
  }): Promise<(sql: Sql) => Promise<void>>;
  withdrawReports(sql: Sql, urns: string[], cause: string): Promise<void>;
  /** The reports from before some time that have not been withdrawn. */
  standingReports(sql: Sql, before: Date): Promise<string[]>;
  /** Restores to the ledger any of these documents that only DataHub has. */
  followDocuments(urns: string[]): Promise<void>;
  setDoubt(
    sql: Sql,
    doubt: { incident: string; culprit: string; summary: string; time: number },
    entities: string[],
  ): Promise<void>;
  liftDoubt(sql: Sql, incident: string): Promise<void>;
}

/** What investigations and guards are built on. */
export interface IncidentServices extends MetricServices {
  profiles: ProfileCache;
  reports: Reports;
}

/** The handlers that this code gives work to. */
export const QUEUES = { diagnose: "diagnose", guards: "run-guards", explain: "write-explanations" };
