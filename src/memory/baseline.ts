import { digest } from "../base/digest.ts";
import { entityOf } from "../datahub/urn.ts";
import type { BaselineEntry, Memory } from "./memory.ts";
import { completed } from "./rules/missing-information.ts";
import { columnEntitiesOf, type Dependency, dependencyOf, overlaps } from "./rules/reach.ts";
import type { Snapshot } from "./rules/snapshot.ts";
import { SQL_ASPECTS } from "./rules/verdict.ts";
import type { Sighting, Survey } from "./survey.ts";

// A memory's baseline: how each entity that it watches looked when the memory began to rest on it.

export type Baseline = Memory["baseline"];

export interface Catalog {
  survey: Pick<Survey, "world" | "sightings" | "ownersOf">;
  /** Baseline snapshots by fingerprint, where they differ from the survey's. Completed ones are added. */
  snapshots: Map<string, Snapshot>;
}

export function sqlStoredAt(sighting: Sighting | undefined): number {
  return Math.max(0, ...SQL_ASPECTS.map((aspect) => sighting?.stamps[aspect]?.time ?? 0));
}

export function snapshotIn(baseline: Baseline, urn: string, { survey, snapshots }: Catalog): Snapshot | undefined {
  const [fingerprint, sighting] = [baseline[urn]?.fingerprint, survey.sightings.get(urn)];
  return fingerprint === sighting?.fingerprint ? sighting?.snapshot : snapshots.get(fingerprint ?? "");
}

/** Columns have entries only if they were deprecated to begin with, since that is all that is compared of them. */
export function deprecatedEntries(dependsOn: string[], { world, sightings }: Catalog["survey"]): Baseline {
  const columns = dependsOn.flatMap((urn) => columnEntitiesOf(dependencyOf(urn), world));
  const deprecated = columns.flatMap((urn) => sightings.get(urn) ?? []).filter(({ snapshot }) => snapshot.deprecated);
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
  catalog: Catalog,
): BaselineEntry | undefined {
  const { survey, snapshots } = catalog;
  const [was, sighting] = [snapshotIn(baseline, urn, catalog), survey.sightings.get(urn)];
  const is = sighting?.snapshot.state === "live" && urn === entityOf(urn) ? sighting.snapshot : undefined;
  if (!is || !sighting) return was && baseline[urn];
  const described = (name: string): boolean =>
    dependencies.some(
      ({ entity, column }) => column !== null && overlaps(name, column) && survey.world.twinsOf(entity).includes(urn),
    );
  const snapshot = was && was !== is ? completed(was, is, described) : is;
  const entry: BaselineEntry = {
    ...baseline[urn],
    fingerprint: (was && baseline[urn]?.fingerprint) || sighting.fingerprint,
  };
  if (was && snapshot !== was) {
    entry.fingerprint = digest(snapshot);
    snapshots.set(entry.fingerprint, snapshot);
  }
  if (snapshot.sql?.compiled.length) entry.compiledAt ??= sqlStoredAt(sighting);
  return entry;
}
