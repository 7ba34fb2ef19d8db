import generated from "./model.json" with { type: "json" };
import { atLeast, type Mode } from "./modes.ts";

export { type Aspect, valuesAt } from "../../base/metadata/aspect.ts";
export type { Mode };

/** Where an edge's target lies from its source, if the edge is lineage. */
export type Lineage = "UPSTREAM" | "DOWNSTREAM";

/** A field whose URNs become edges of the graph. */
export interface Relationship {
  path: string;
  name: string;
  /** The entity types that it may point to. */
  targets: string[];
  lineage?: Lineage;
}

/**
 * The names and types in DataHub's metadata model, as scripts/sandbox-model.ts writes them. A type is a primitive, `urn:`
 * with or without an entity type, or the name of a record, enum or union. The suffix `[]` makes a list of it and `{}` a
 * map, and `?` marks a field that may be absent.
 */
export interface Model {
  /** Each entity type's aspects, its key first. A plus marks one that 1.5 lacks. */
  entities: Record<string, string[]>;
  aspects: Record<string, { record: string; timeseries?: boolean; relationships?: Relationship[] }>;
  records: Record<string, Record<string, string>>;
  enums: Record<string, string[]>;
  unions: Record<string, Record<string, string>>;
}

export const MODEL: Model = generated as Model;

const PACKAGE = "com.linkedin.";
const ASPECTS_BY_RECORD = new Map(Object.entries(MODEL.aspects).map(([name, { record }]) => [PACKAGE + record, name]));

export interface EntitySpec {
  type: string;
  keyAspect: string;
  /** The name and type of each part of the URN. */
  keyFields: [name: string, type: string][];
  /** Every aspect's name, the key's included. */
  aspects: Set<string>;
}

export function entitySpecs(mode: Mode): Map<string, EntitySpec> {
  const specs = new Map<string, EntitySpec>();
  for (const [type, listed] of Object.entries(MODEL.entities)) {
    const names = listed.filter((name) => atLeast(mode, "1.6") || name[0] !== "+").map((name) => name.replace("+", ""));
    const [keyAspect] = names;
    if (!keyAspect) continue;
    const keyFields = Object.entries(MODEL.records[MODEL.aspects[keyAspect]?.record ?? ""] ?? {});
    specs.set(type, { type, keyAspect, keyFields, aspects: new Set(names) });
  }
  return specs;
}

export function isTimeseries(aspectName: string): boolean {
  return MODEL.aspects[aspectName]?.timeseries ?? false;
}

/** Rest.li and snapshots name an aspect by its record. */
export function recordName(aspectName: string): string {
  return PACKAGE + MODEL.aspects[aspectName]?.record;
}

export function aspectNameOf(record: string): string {
  return ASPECTS_BY_RECORD.get(record) ?? record;
}
