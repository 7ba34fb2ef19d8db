import { digest } from "../base/digest.ts";
import { readResources } from "../datahub/resources.ts";
import type { Services } from "../jobs/services.ts";
import { commit } from "./commit.ts";
import type { Memory } from "./memory.ts";
import type { Snapshot } from "./rules/snapshot.ts";
import { forgottenAmong, markForgotten } from "./store.ts";
import type { Tombstone } from "./write-back.ts";

/** Takes documents back into the ledger from their records in DataHub. Returns those that had a memory's record. */
export async function rebuild(services: Services, urns: string[]): Promise<Set<string>> {
  const { datahub, ledger, log } = services;
  if (urns.length === 0) return new Set();
  const records = [...(await readResources<Memory | Tombstone>(datahub, "memory", urns.map(digest))).values()];
  if (records.length === 0) return new Set();
  await markForgotten(
    ledger,
    records.flatMap((record) => ("forgotten" in record ? record.urn : [])),
  );
  const forgotten = await forgottenAmong(ledger, urns);
  const memories = records.filter((record): record is Memory => !forgotten.has(record.urn));
  const fingerprints = memories.flatMap(({ baseline }) =>
    Object.values(baseline).map(({ fingerprint }) => fingerprint),
  );
  const snapshots = await readResources<Snapshot>(datahub, "snapshot", fingerprints);
  const revisions = memories.map((memory) => ({ memory, action: "rebuilt" as const }));
  const saved = await ledger.transaction((sql) =>
    commit(services, sql, revisions, { snapshotOf: (_, fingerprint) => snapshots.get(fingerprint) }),
  );
  if (saved.size > 0) log.info({ memories: saved.size }, "rebuilt memories from DataHub");
  return new Set(memories.map(({ urn }) => urn));
}
