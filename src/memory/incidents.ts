import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import { commit } from "./commit.ts";
import { type Memory, newMemory, QUEUES, withdrawal } from "./model.ts";
import { worstFirst } from "./rules/finding.ts";
import type { Doubt } from "./store/doubts.ts";
import { deleteDoubt, insertDoubt } from "./store/doubts.ts";
import { forgottenAmong } from "./store/forgotten.ts";
import { lockMemories, revisionsOf } from "./store/memories.ts";
import { Validation } from "./validation/validation.ts";

// What a diagnosis does to memories. Each runs in the transaction that saves the diagnosis.

/**
 * Casts doubt on the memories that depend on `entities`. Earlier doubts stay until the incident ends, because an entity
 * can be missing from the lineage only for as long as an index lags or a catalog is being ingested again.
 */
export async function setDoubt({ work }: Services, sql: Sql, doubt: Doubt, entities: string[]): Promise<void> {
  await work.mark(sql, QUEUES.revalidate, await insertDoubt(sql, doubt, entities));
}

export async function liftDoubt({ work }: Services, sql: Sql, incident: string): Promise<void> {
  await work.mark(sql, QUEUES.revalidate, await deleteDoubt(sql, incident));
}

export interface Report extends Pick<Memory, "urn" | "title" | "text" | "dependsOn"> {
  /** The incidents that it reports, which cast no doubt on it. */
  incidents: string[];
}

/**
 * Reads what a diagnosis report rests on, leaving out anything that DataHub lacks. The function returned saves it as a
 * memory in the caller's transaction, and does nothing if its URN is already one or has been forgotten.
 */
export async function prepareReport(
  services: Services,
  { incidents, ...report }: Report,
): Promise<(sql: Sql) => Promise<void>> {
  const known = await Promise.all([revisionsOf, forgottenAmong].map((among) => among(services.ledger, [report.urn])));
  if (known.some(({ size }) => size > 0)) return async () => {};
  const validation = new Validation(services, "retrace");
  await validation.catalog.read(report.dependsOn);
  const dependsOn = [...new Set(report.dependsOn)]
    .filter((urn) => validation.catalog.view.get(urn)?.state === "live")
    .sort();
  const provenance = {
    origin: "report",
    withdraw: true,
    recordedBy: services.config.datahub.actor,
    dismissed: incidents,
  } as const;
  const memories = await validation.judge([newMemory({ ...report, ...provenance, dependsOn }, Date.now())]);
  return async (sql) =>
    void (await commit(
      services,
      sql,
      memories.map((memory) => ({ memory, action: "recorded" })),
      validation,
    ));
}

/** Expires reports for good, with a cause such as "staging_trips has recovered". */
export async function withdrawReports(services: Services, sql: Sql, urns: string[], cause: string): Promise<void> {
  const revisions = (await lockMemories(sql, urns))
    .filter(({ memory }) => !memory.findings.some(({ kind }) => kind === "withdrawn"))
    .map((stored) => {
      const finding = withdrawal(stored.memory, "withdrawn", cause, services.config.datahub.actor, Date.now());
      return {
        stored,
        memory: { ...stored.memory, findings: worstFirst([finding, ...stored.memory.findings]) },
        action: "withdrawn" as const,
      };
    });
  await commit(services, sql, revisions);
}
