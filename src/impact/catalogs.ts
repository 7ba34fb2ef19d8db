import { setImmediate as yieldToEvents } from "node:timers/promises";
import { chunk, isEqual } from "es-toolkit";
import { requireFreeHeap } from "../base/heap.ts";
import type { Config } from "../config/schema.ts";
import type { Entity } from "../datahub/aspects.ts";
import { DataHub } from "../datahub/client.ts";
import { type Direction, Graph } from "../datahub/graph.ts";
import type { Overlay } from "./overlay.ts";

/** All that is read is kept, so the heap is checked after this many. */
const ENTITIES_PER_READ = 1000;

type Wanted = Parameters<DataHub["read"]>[1];

const namesOf = (aspects: Wanted, urn: string): readonly string[] =>
  typeof aspects === "function" ? aspects(urn) : aspects;

class CachedGraph extends Graph {
  readonly #known = { UPSTREAM: new Map<string, string[]>(), DOWNSTREAM: new Map<string, string[]>() };

  override async neighbours(urns: string[], direction: Direction): Promise<Map<string, string[]>> {
    const known = this.#known[direction];
    const unknown = urns.filter((urn) => !known.has(urn));
    for (const [urn, found] of await super.neighbours(unknown, direction)) known.set(urn, found);
    return new Map(urns.map((urn) => [urn, known.get(urn) ?? []]));
  }
}

/**
 * DataHub as it is. It cannot write. Each aspect is read once, so an ingestion that runs meanwhile is not taken for the
 * branch's doing.
 */
export class CurrentCatalog extends DataHub {
  override readonly graph: Graph = new CachedGraph(this.transport);
  /** For each entity, the read that answered for each aspect. */
  readonly #reads = new Map<string, Map<string, Entity | undefined>>();

  constructor(config: Config) {
    super(config, { readOnly: true });
  }

  override async read(urns: Iterable<string>, aspects: Wanted): Promise<Map<string, Entity>> {
    // An answer from memory would never let the daemon's other work run, and every step of a comparison reads.
    await yieldToEvents();
    const all = [...new Set(urns)];
    // Every read includes `status`, so that there is one to say whether the entity exists.
    const unread = (urn: string): string[] =>
      ["status", ...namesOf(aspects, urn)].filter((name) => !this.#reads.get(urn)?.has(name));
    const asked = new Map(all.map((urn) => [urn, unread(urn)] as const).filter(([, names]) => names.length > 0));
    for (const page of chunk([...asked.keys()], ENTITIES_PER_READ)) {
      requireFreeHeap("to compare a branch this large, the daemon");
      const found = await super.read(page, (urn) => asked.get(urn) ?? []);
      for (const urn of page) {
        const reads = this.#reads.get(urn) ?? new Map<string, Entity | undefined>();
        for (const name of asked.get(urn) ?? []) if (!reads.has(name)) reads.set(name, found.get(urn));
        this.#reads.set(urn, reads);
      }
    }
    const entities = new Map<string, Entity>();
    for (const urn of all) {
      const reads = this.#reads.get(urn);
      if (!reads?.get("status")) continue;
      const entity: Entity = { urn, aspects: {}, stamps: {} };
      for (const name of namesOf(aspects, urn)) {
        const read = reads.get(name);
        if (read?.aspects[name] === undefined) continue;
        entity.aspects[name] = read.aspects[name];
        entity.stamps[name] = read.stamps[name];
      }
      entities.set(urn, entity);
    }
    return entities;
  }
}

/** DataHub as it would be once the branch had been ingested, but with today's graph index. It cannot write. */
export class BranchCatalog extends DataHub {
  override readonly graph: Graph;
  readonly #current: DataHub;
  readonly #overlay: Overlay;
  readonly #now = Date.now();

  constructor(config: Config, current: DataHub, overlay: Overlay) {
    super(config, { readOnly: true });
    this.#current = current;
    this.#overlay = overlay;
    this.graph = current.graph;
  }

  override async read(urns: Iterable<string>, aspects: Wanted): Promise<Map<string, Entity>> {
    const all = [...new Set(urns)];
    const entities = await this.#current.read(all, aspects);
    for (const urn of all) {
      const [edits, stored] = [this.#overlay.edits.get(urn), entities.get(urn)];
      if (!edits) continue;
      if (!stored && [...edits.values()].every((edit) => edit(undefined, false) === undefined)) continue;
      const entity: Entity = { urn, aspects: { ...stored?.aspects }, stamps: { ...stored?.stamps } };
      for (const name of namesOf(aspects, urn)) {
        const value = edits.get(name)?.(entity.aspects[name], stored !== undefined);
        if (value === undefined || isEqual(value, entity.aspects[name])) continue;
        entity.aspects[name] = value;
        // A newer stamp on a schema would send the validation to Timeline, for a version that does not exist.
        if (name === "schemaMetadata" && entity.stamps[name]) continue;
        entity.stamps[name] = {
          time: this.#now,
          actor: "",
          version: `${Number(entity.stamps[name]?.version ?? 0) + 1}`,
        };
      }
      entities.set(urn, entity);
    }
    return entities;
  }
}
