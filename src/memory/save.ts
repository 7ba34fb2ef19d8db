import { StaleRevisionError } from "../base/conflict.ts";
import type { PublishOptions } from "../outbox/outbox.ts";
import type { Services } from "../services.ts";
import { type CommitOptions, commit, type MemoryUpdate } from "./commit.ts";
import type { Memory } from "./model.ts";

/** Time for a request to publish by itself, before the outbox's job does it too. */
export const INLINE_PUBLISH_MS = 3000;

export function memoryConflict(): StaleRevisionError {
  return new StaleRevisionError("the memory keeps changing: try again");
}

/** Saves all of some revisions or none, then writes them to DataHub. If that fails, the outbox still has them. */
export async function saveAndPublish(
  services: Services,
  revisions: MemoryUpdate[],
  validation?: Pick<CommitOptions, "snapshotOf">,
  publishing?: PublishOptions,
): Promise<Memory[]> {
  const saved = await services.ledger.transaction(async (sql) => {
    const committed = await commit(services, sql, revisions, {
      snapshotOf: validation?.snapshotOf,
      publishDelayMs: INLINE_PUBLISH_MS,
    });
    if (committed.size < revisions.length) throw memoryConflict();
    return committed;
  });
  await services.outbox.publishNow([...saved.keys()], publishing);
  return [...saved.values()];
}
