import { digest } from "../../base/digest.ts";
import { entityOf } from "../../datahub/urn.ts";
import type { BaselineEntry, Memory } from "../model.ts";
import { completed } from "../rules/missing-information.ts";
import { columnEntitiesOf, type Dependency, dependencyOf, overlaps } from "../rules/reach.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { SQL_ASPECTS } from "../rules/verdict.ts";
import type { CatalogReader, EntityState } from "./catalog-reader.ts";

// A memory's baseline: how each entity that it watches looked when the memory began to rest on it.

export type Baseline = Memory["baseline"];

export interface SnapshotSources {
  catalog: Pick<CatalogReader, "view" | "states" | "ownersOf">;
  /** Baseline snapshots by fingerprint, where they differ from the reader's. Completed ones are added. */
  snapshots: Map<string, Snapshot>;
}

export function sqlStoredAt(state: EntityState | undefined): number {
  return Math.max(0, ...SQL_ASPECTS.map((aspect) => state?.stamps[aspect]?.time ?? 0));
}

export function snapshotIn(
  baseline: Baseline,
  urn: string,
  { catalog, snapshots }: SnapshotSources,
): Snapshot | undefined {
  const [fingerprint, state] = [baseline[urn]?.fingerprint, catalog.states.get(urn)];
  return fingerprint === state?.fingerprint ? state?.snapshot : snapshots.get(fingerprint ?? "");
}

/** Columns have entries only if they were deprecated to begin with, since that is all that is compared of them. */
export function deprecatedEntries(dependsOn: string[], { view, states }: SnapshotSources["catalog"]): Baseline {
  const columns = dependsOn.flatMap((urn) => columnEntitiesOf(dependencyOf(urn), view));
  const deprecated = columns.flatMap((urn) => states.get(urn) ?? []).filter(({ snapshot }) => snapshot.deprecated);
  return Object.fromEntries(deprecated.map(({ snapshot, fingerprint }) => [snapshot.urn, { fingerprint }]));
}

/**
 * The entry for one watched entity. One that is new to the baseline is taken as it is now. So is whatever the catalog has
 * learned of it since, such as SQL that arrived after the memory was recorded.
 */
export function entryFor(
  urn: string,
  baseline: Baseline,
  dependencies: Dependency[],
  sources: SnapshotSources,
): BaselineEntry | undefined {
  const { catalog, snapshots } = sources;
  const [was, state] = [snapshotIn(baseline, urn, sources), catalog.states.get(urn)];
  const is = state?.snapshot.state === "live" && urn === entityOf(urn) ? state.snapshot : undefined;
  if (!is || !state) return was && baseline[urn];
  const described = (name: string): boolean =>
    dependencies.some(
      ({ entity, column }) => column !== null && overlaps(name, column) && catalog.view.twinsOf(entity).includes(urn),
    );
  const snapshot = was && was !== is ? completed(was, is, described) : is;
  const entry: BaselineEntry = {
    ...baseline[urn],
    fingerprint: (was && baseline[urn]?.fingerprint) || state.fingerprint,
  };
  if (was && snapshot !== was) {
    entry.fingerprint = digest(snapshot);
    snapshots.set(entry.fingerprint, snapshot);
  }
  if (snapshot.sql?.compiled.length) entry.compiledAt ??= sqlStoredAt(state);
  return entry;
}
