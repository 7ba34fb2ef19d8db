import { scrollResources } from "../datahub/resources.ts";
import { type Case, type CaseServices, inTurn, QUEUES, type Stored } from "./case.ts";
import type { Guard } from "./guards/guard.ts";
import { restoreGuards } from "./guards/store.ts";
import { addCases, saveCase } from "./store.ts";

/** Only a new ledger can lack cases. An older one has pruned them, and must not take them back. */
async function isYoung({ ledger }: CaseServices): Promise<boolean> {
  return (await ledger.query("select from migrations having max(applied_at) > now() - interval '1 day'")).length > 0;
}

/** Someone may since have added the connection or the lineage that an inconclusive diagnosis asked for. */
function reopenInconclusive(services: CaseServices): Promise<void> {
  return inTurn(services.ledger, async (sql) => {
    const unsolved = await sql.query<Stored<Case>>(
      "select body from cases where verdict = 'inconclusive' and status = 'open' and (listed ->> 'diagnosedAt')::timestamptz > $1",
      [new Date(Date.now() - services.config.diagnosis.recent)],
    );
    for (const { body: found } of unsolved) {
      if (found.moments.length > 0 || !found.outcome) continue;
      await saveCase(services, sql, { ...found, moments: [found.outcome.diagnosis.asOf] });
      await services.work.mark(sql, QUEUES.diagnose, [found.id]);
    }
  });
}

/** Work that became a dead letter gets another chance: its model may have been ingested, or GMS mended. */
async function resumeUnfinished({ ledger, work }: CaseServices): Promise<void> {
  const lately = "received_at > now() - interval '1 day'";
  const unfinished = {
    [QUEUES.judge]: `select model as key from metric_points where not judged and ${lately}
      union select model from alerts where fired and case_id is null and ${lately}`,
    [QUEUES.diagnose]: "select id as key from cases where json_array_length(body -> 'moments') > 0",
  };
  for (const [handler, query] of Object.entries(unfinished)) {
    const rows = await ledger.query<{ key: string }>(query);
    await work.mark(
      ledger,
      handler,
      rows.map(({ key }) => key),
    );
  }
}

/** Takes back the guards and cases that only DataHub has, and looks again at what had no verdict. */
export async function sweepCases(services: CaseServices, signal: AbortSignal): Promise<void> {
  const { datahub, ledger, config } = services;
  for await (const page of scrollResources<Guard>(datahub, "guard")) {
    signal.throwIfAborted();
    await restoreGuards(services, [...page.values()]);
  }
  if (await isYoung(services)) {
    for await (const page of scrollResources<Case>(datahub, "case")) {
      signal.throwIfAborted();
      const retained = [...page.values()].filter(
        ({ outcome }) => (outcome?.diagnosedAt ?? 0) > Date.now() - config.retention,
      );
      if (retained.length > 0) await inTurn(ledger, (sql) => addCases(services, sql, retained));
    }
  }
  await reopenInconclusive(services);
  await resumeUnfinished(services);
}
