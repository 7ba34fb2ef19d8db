import { z } from "zod";
import { digest } from "../base/digest.ts";
import { type Resource, readResources } from "../datahub/resources.ts";
import type { Services } from "../services.ts";
import { deleteStates, type MetricState, modelsWithState } from "./store.ts";

// DataHub's copy of each model's regressions.

const regression = z.object({ from: z.number(), trigger: z.object({ at: z.number() }) });

export const METRIC_RECORD: z.ZodType = z.array(z.object({ metric: z.string(), regressions: z.array(regression) }));

export async function readMetricRecord(
  { datahub, log }: Services,
  model: string,
): Promise<Resource<MetricState> | undefined> {
  const id = digest(model);
  return (await readResources<MetricState>(datahub, "metrics", [id], { shape: METRIC_RECORD, log })).get(id);
}

/** Drops the ledger's older state. A model's next judgement then reads DataHub's, as it does after a lost ledger. */
export async function restoreMetrics({ ledger, outbox }: Services, records: Resource[]): Promise<void> {
  await ledger.transaction(async (sql) => {
    const newer = await outbox.records.newerAmong(sql, records);
    const ids = new Set(newer.map(({ id }) => id));
    await deleteStates(
      sql,
      (await modelsWithState(sql)).filter((model) => ids.has(digest(model))),
    );
    await outbox.discard(
      sql,
      newer.map(({ urn }) => urn),
    );
    await outbox.records.accept(sql, newer, ({ urn }) => urn);
  });
}
