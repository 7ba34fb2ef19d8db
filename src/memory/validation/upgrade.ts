import { memoize } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Memory } from "../model.ts";
import { completed } from "../rules/missing-information.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { isSameText } from "../rules/sql-changes.ts";
import { checkTimesOf } from "../store/memories.ts";
import { deprecatedEntries, type SnapshotSources, sqlStoredAt } from "./baseline.ts";

// Snapshots that version 0.1.0 stored lack compiled SQL and descriptions. A memory takes those from the catalog the
// first time that it is judged, and keeps the status that it had.

type FirstFormat = Omit<Snapshot, "format" | "sql"> & { format?: undefined; sql: string | null };

/** `isJudged` says that version 0.1.0 saw the entity's present SQL, and found nothing against the memory. */
function upgradedSnapshot({ sql: text, ...was }: FirstFormat, is: Snapshot | undefined, isJudged: boolean): Snapshot {
  const abridged = text ? { authored: text, compiled: [], abridged: true as const } : null;
  const snapshot: Snapshot = { ...was, format: 2, sql: abridged };
  if (is?.state !== "live") return snapshot;
  const isCurrent = abridged && is.sql && (isJudged || isSameText(abridged, is.sql));
  const term = entityTypeOf(is.urn) === "glossaryTerm" && {
    terms: is.terms,
    ...(isJudged && { deprecated: is.deprecated }),
  };
  return completed(
    { ...snapshot, ...term, fromManifest: is.fromManifest, sql: isCurrent ? is.sql : abridged },
    is,
    () => true,
  );
}

/** The memories, with every baseline in today's format. New snapshots are added to `snapshots`. */
export async function upgraded(
  ledger: Sql,
  memories: Memory[],
  { catalog, snapshots }: SnapshotSources,
): Promise<Memory[]> {
  const oldSnapshot = (fingerprint: string): FirstFormat | undefined => {
    const snapshot = snapshots.get(fingerprint) as Snapshot | FirstFormat | undefined;
    return snapshot?.format ? undefined : snapshot;
  };
  const old = memories.filter(({ baseline }) =>
    Object.values(baseline).some(({ fingerprint }) => oldSnapshot(fingerprint)),
  );
  if (old.length === 0) return memories;
  const checkedAt = await checkTimesOf(
    ledger,
    old.map(({ urn }) => urn),
  );

  const fingerprintOf = memoize(
    ([fingerprint, isJudged]: [string, boolean]): string => {
      const was = oldSnapshot(fingerprint) as FirstFormat;
      const snapshot = upgradedSnapshot(was, catalog.view.get(was.urn), isJudged);
      snapshots.set(digest(snapshot), snapshot);
      return digest(snapshot);
    },
    { getCacheKey: String },
  );
  return memories.map((memory) => {
    if (!old.includes(memory)) return memory;
    // One that is being imported has no row yet.
    const checked = checkedAt.get(memory.urn) ?? memory.validatedAt;
    const baseline = { ...memory.baseline, ...deprecatedEntries(memory.dependsOn, catalog) };
    for (const [urn, entry] of Object.entries(memory.baseline)) {
      if (!oldSnapshot(entry.fingerprint)) continue;
      const isBlamed = memory.findings.some(
        (finding) => finding.urn === urn && /^(?:sql-changed|deprecated)$/.test(finding.kind),
      );
      const isJudged = !isBlamed && sqlStoredAt(catalog.states.get(urn)) <= checked;
      baseline[urn] = { ...entry, fingerprint: fingerprintOf([entry.fingerprint, isJudged]) };
    }
    return { ...memory, baseline };
  });
}
