import { uniq } from "es-toolkit";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Snapshot } from "./snapshot.ts";

/** An upstream, and the entity whose aspect says so: the table itself, a sibling, or a job. */
export interface Input {
  urn: string;
  declaredBy: string;
}

export type Source = Input & { column: string };

/** The part of the catalog that some memories rest on, at one time. Entities that were not read are unknown. */
export class World {
  readonly #snapshots = new Map<string, Snapshot>();
  readonly #producers = new Map<string, Snapshot[]>();
  readonly #sources = new Map<string, Map<string, Source[]>>();

  constructor(snapshots: Iterable<Snapshot> = []) {
    for (const snapshot of snapshots) this.add(snapshot);
  }

  add(snapshot: Snapshot): void {
    this.#snapshots.set(snapshot.urn, snapshot);
    this.#sources.clear();
    if (snapshot.state !== "live" || entityTypeOf(snapshot.urn) !== "dataJob") return;
    for (const output of snapshot.outputs)
      this.#producers.set(output, [...(this.#producers.get(output) ?? []), snapshot]);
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

  #liveTwins(urn: string): Snapshot[] {
    return this.twinsOf(urn)
      .flatMap((twin) => this.get(twin) ?? [])
      .filter(({ state }) => state === "live");
  }

  /** What an entity is made from, looking through the jobs that write it. */
  inputsOf(urn: string): Input[] {
    const twins = this.twinsOf(urn);
    const declared = (holder: Snapshot): Input[] =>
      holder.inputs.map((input) => ({ urn: input, declaredBy: holder.urn }));
    const throughJobs = this.producersOf(urn)
      .flatMap(declared)
      .filter((input) => entityTypeOf(input.urn) === "dataset");
    return [...this.#liveTwins(urn).flatMap(declared), ...throughJobs].filter((input) => !twins.includes(input.urn));
  }

  /** Column lineage into an entity from other tables, by the lower-case name of the column derived. */
  sourcesOf(urn: string): Map<string, Source[]> {
    const known = this.#sources.get(urn);
    if (known) return known;
    const twins = this.twinsOf(urn);
    const sources = new Map<string, Source[]>();
    for (const holder of [...this.#liveTwins(urn), ...this.producersOf(urn)]) {
      for (const [entity, derived, from, column] of holder.derivations) {
        if (!twins.includes(entity) || twins.includes(from)) continue;
        sources.set(derived, [...(sources.get(derived) ?? []), { urn: from, column, declaredBy: holder.urn }]);
      }
    }
    this.#sources.set(urn, sources);
    return sources;
  }
}
