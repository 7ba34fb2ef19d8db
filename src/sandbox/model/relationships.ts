import { Refusal } from "./refusal.ts";
import { type Aspect, type Lineage, MODEL, type Relationship, valuesAt } from "./registry.ts";
import { partsOf, typeOf } from "./urn.ts";

export interface Edge {
  source: string;
  target: string;
  type: string;
  lineage?: Lineage;
}

function relationshipsOf(aspectName: string): Relationship[] {
  return MODEL.aspects[aspectName]?.relationships ?? [];
}

/** The edges that an aspect declares. Those of column lineage run between the columns, and not from its entity. */
export function edgesOf(source: string, aspectName: string, aspect: Aspect): Edge[] {
  const edges: Edge[] = [];
  for (const { path, name: type, lineage } of relationshipsOf(aspectName)) {
    for (const target of valuesAt(aspect, path) as string[]) edges.push({ source, target, type, lineage });
  }
  for (const mapping of valuesAt(aspect, "fineGrainedLineages")) {
    for (const column of valuesAt(mapping, "downstreams") as string[]) {
      for (const target of valuesAt(mapping, "upstreams") as string[]) {
        edges.push({ source: column, target, type: "DownstreamOf", lineage: "UPSTREAM" });
      }
    }
  }
  return edges;
}

export function bearsLineage(aspectName: string): boolean {
  return relationshipsOf(aspectName).some(({ lineage }) => lineage);
}

/** Targets need not exist, but one of the wrong type rejects the whole write. */
export function checkTargets(aspectName: string, aspect: Aspect): void {
  for (const { path, targets } of relationshipsOf(aspectName)) {
    for (const target of valuesAt(aspect, path).map(String)) {
      if (targets.length > 0 && !targets.includes(typeOf(target))) {
        throw new Refusal("validation", `Entity type for urn: ${target} is not a valid destination for field ${path}`);
      }
      try {
        partsOf(target);
      } catch {
        throw new Refusal("validation", `Provided urn ${target} in field ${path} is invalid`);
      }
    }
  }
}
