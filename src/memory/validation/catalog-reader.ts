import { digest } from "../../base/digest.ts";
import type { Entity } from "../../datahub/aspects.ts";
import type { DataHub } from "../../datahub/client.ts";
import { ownersIn } from "../../datahub/owners.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import { CatalogView } from "../rules/catalog-view.ts";
import { type Dependency, surroundingsOf } from "../rules/reach.ts";
import { meaningfulAspectsOf, type Snapshot, snapshotOf } from "../rules/snapshot.ts";

/** One entity as GMS has it now. */
export interface EntityState {
  snapshot: Snapshot;
  fingerprint: string;
  stamps: Entity["stamps"];
  aspects: Entity["aspects"];
  suspended: boolean;
}

/** What is known before a catalog is explored. */
export interface Leads {
  /** Tables whose jobs are already watched or will announce themselves, so the graph index is not asked about them. */
  traced?: ReadonlySet<string>;
  /** Entities that will probably be needed. Reading them at once saves a round trip for each level of lineage. */
  likely?: string[];
}

/** The catalog as one validation sees it. Each entity is read once, however many memories rest on it. */
export class CatalogReader {
  readonly view = new CatalogView();
  readonly states = new Map<string, EntityState>();
  readonly #datahub: DataHub;
  readonly #traced = new Set<string>();
  readonly #tested = new Set<string>();

  constructor(datahub: DataHub) {
    this.#datahub = datahub;
  }

  /** Takes in entities that have just been read. Those not found are deleted. */
  see(urns: Iterable<string>, entities: Map<string, Entity>): void {
    for (const urn of urns) {
      if (this.states.has(urn)) continue;
      const entity = entities.get(urn);
      const snapshot = snapshotOf(urn, entity);
      this.view.add(snapshot);
      this.states.set(urn, {
        snapshot,
        fingerprint: digest(snapshot),
        stamps: entity?.stamps ?? {},
        aspects: entity?.aspects ?? {},
        suspended: entity?.aspects.corpUserStatus?.status === "SUSPENDED",
      });
    }
  }

  async read(urns: Iterable<string>): Promise<void> {
    const unread = [...new Set(urns)].filter((urn) => !this.states.has(urn));
    if (unread.length > 0) this.see(unread, await this.#datahub.read(unread, meaningfulAspectsOf));
  }

  /** Reads the assertions on some tables, and says whether any is new to this reader. */
  async readTests(tables: string[]): Promise<boolean> {
    const unasked = tables.filter((urn) => !this.#tested.has(urn));
    for (const urn of unasked) this.#tested.add(urn);
    const assertions = [...(await this.#datahub.graph.assertions(unasked)).values()].flat();
    const unread = assertions.filter((urn) => !this.states.has(urn));
    await this.read(unread);
    return unread.some((urn) => this.view.get(urn)?.key.length);
  }

  /** The owners of some entities, or for one that has none, of its siblings. */
  ownersOf(entities: string[]): string[] {
    return [...new Set(entities.flatMap((urn) => ownersIn(urn, (one) => this.states.get(one))))].sort();
  }

  /** Reads outwards until everything around the dependencies is known. Only the graph index can find a table's jobs. */
  async explore(dependencies: Dependency[], { traced = new Set(), likely = [] }: Leads = {}): Promise<void> {
    const holders = dependencies.map(({ entity }) => entity);
    for (let others = likely; ; ) {
      const { entities, tables } = surroundingsOf(dependencies, this.view);
      const unread = [...entities, ...others, ...this.ownersOf(holders)].filter((urn) => !this.states.has(urn));
      const untraced = [...tables].filter((urn) => !traced.has(urn) && !this.#traced.has(urn));
      if (unread.length + untraced.length === 0) return;
      for (const urn of untraced) this.#traced.add(urn);
      const [upstreams] = await Promise.all([this.#datahub.graph.neighbours(untraced, "UPSTREAM"), this.read(unread)]);
      others = [...upstreams.values()].flat().filter((urn) => entityTypeOf(urn) === "dataJob");
    }
  }
}
