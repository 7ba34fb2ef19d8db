import { sortBy, uniq } from "es-toolkit";
import { entityTypeOf, isDbt } from "../../datahub/urn.ts";
import type { Snapshot } from "./snapshot.ts";

/** An upstream, and the entity whose aspect says so: the table itself, a sibling, or a job. */
export interface Upstream {
  urn: string;
  declaredBy: string;
}

export type ColumnSource = Upstream & { column: string };

/** The part of the catalog that some memories rest on, at one time. Entities that were not read are unknown. */
export class CatalogView {
  readonly #snapshots = new Map<string, Snapshot>();
  readonly #producers = new Map<string, Snapshot[]>();
  readonly #tests = new Map<string, Snapshot[]>();
  readonly #sources = new Map<string, Map<string, ColumnSource[]>>();

  constructor(snapshots: Iterable<Snapshot> = []) {
    for (const snapshot of snapshots) this.add(snapshot);
  }

  add(snapshot: Snapshot): void {
    this.#snapshots.set(snapshot.urn, snapshot);
    this.#sources.clear();
    const type = entityTypeOf(snapshot.urn);
    if (snapshot.state !== "live" || (type !== "dataJob" && type !== "assertion")) return;
    const index = type === "dataJob" ? this.#producers : this.#tests;
    for (const output of snapshot.outputs) index.set(output, [...(index.get(output) ?? []), snapshot]);
  }

  get snapshots(): Iterable<Snapshot> {
    return this.#snapshots.values();
  }

  /** This view, with some entities in another state. */
  with(changed: Snapshot[]): CatalogView {
    if (changed.length === 0) return this;
    return new CatalogView(new Map([...this.#snapshots, ...changed.map((one) => [one.urn, one] as const)]).values());
  }

  get(urn: string): Snapshot | undefined {
    return this.#snapshots.get(urn);
  }

  /** An entity and its siblings, such as a warehouse table and its dbt model, which are one table to their users. */
  twinsOf(urn: string): string[] {
    return uniq([urn, ...(this.get(urn)?.siblings ?? [])]);
  }

  producersOf(urn: string): Snapshot[] {
    return this.twinsOf(urn).flatMap((twin) => this.#producers.get(twin) ?? []);
  }

  /** The assertions that test a table for a unique key, among those that have been read. */
  testsOf(urn: string): Snapshot[] {
    return this.twinsOf(urn).flatMap((twin) => this.#tests.get(twin) ?? []);
  }

  /** The entities that hold SQL that builds this one. dbt's is first, since it is what people wrote. */
  sqlHoldersOf(urn: string): Snapshot[] {
    const twins = sortBy(this.liveTwinsOf(urn), [(twin) => Number(!isDbt(twin.urn)), "urn"]);
    return [...twins, ...this.producersOf(urn)].filter(({ sql }) => sql);
  }

  liveTwinsOf(urn: string): Snapshot[] {
    return this.twinsOf(urn)
      .flatMap((twin) => this.get(twin) ?? [])
      .filter(({ state }) => state === "live");
  }

  /** What an entity is made from, looking through the jobs that write it. */
  inputsOf(urn: string): Upstream[] {
    const twins = this.twinsOf(urn);
    const declared = (holder: Snapshot): Upstream[] =>
      holder.inputs.map((input) => ({ urn: input, declaredBy: holder.urn }));
    const throughJobs = this.producersOf(urn)
      .flatMap(declared)
      .filter((input) => entityTypeOf(input.urn) === "dataset");
    return [...this.liveTwinsOf(urn).flatMap(declared), ...throughJobs].filter((input) => !twins.includes(input.urn));
  }

  /** Column lineage into an entity from other tables, by the lower-case name of the column derived. */
  sourcesOf(urn: string): Map<string, ColumnSource[]> {
    const known = this.#sources.get(urn);
    if (known) return known;
    const twins = this.twinsOf(urn);
    const sources = new Map<string, ColumnSource[]>();
    for (const holder of [...this.liveTwinsOf(urn), ...this.producersOf(urn)]) {
      for (const [entity, derived, from, column] of holder.derivations) {
        if (!twins.includes(entity) || twins.includes(from)) continue;
        sources.set(derived, [...(sources.get(derived) ?? []), { urn: from, column, declaredBy: holder.urn }]);
      }
    }
    this.#sources.set(urn, sources);
    return sources;
  }
}
