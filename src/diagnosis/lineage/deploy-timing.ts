import { minuteOf } from "../../base/dates.ts";
import type { Unprobed } from "../../warehouse/warehouses.ts";
import type { Deploy, Finding } from "../diagnosis.ts";

/**
 * DataHub learns of a deploy only at the next ingestion. A model that was trained between the last ingestion of the old
 * SQL and the first of the new may have learned from either, so that deploy can be neither blamed nor cleared. Returns
 * the reason if that is so, and no later one among the table's `deploys` may be the cause instead.
 */
export function unknownOrderOf(
  { deploy, description }: Finding,
  deploys: Deploy[],
  { trainedAt, healthyUntil = 0 }: { trainedAt?: number; healthyUntil?: number },
): Unprobed | undefined {
  if (!deploy?.notBefore || trainedAt === undefined) return undefined;
  // A version that was healthy and then regressed was hurt by something that came after its training.
  if (healthyUntil > trainedAt) return undefined;
  const isBetween = Date.parse(deploy.notBefore) < trainedAt && trainedAt < Date.parse(deploy.at);
  if (!isBetween || deploys.some(({ at }) => at > deploy.at)) return undefined;
  return {
    why: `it ${description}, but the model was trained (${minuteOf(trainedAt)}) after the old SQL was last ingested, so it may have learned from either version`,
    configure:
      "find out whether that change was deployed after the training, and if so revert it or retrain. Ingesting the SQL after each deploy and each training lets Vigil tell",
  };
}
