import { type Entity, isLive } from "../../datahub/aspects.ts";
import { isLinkUrn, linkOf, linkUrnOf } from "../../datahub/links.ts";
import { isModel, parentsOf } from "../../datahub/model-versions.ts";
import { reach } from "./reach.ts";
import type { Hop } from "./upstream.ts";

// What the links that `vigil link` made add to a walk.

/** Where the links of a model would be: its own, and those of its group and its deployments. Most do not exist. */
export function possibleLinks(urn: string, entity: Entity | undefined): string[] {
  return isModel(urn) ? [urn, ...parentsOf(entity)].map(linkUrnOf) : [];
}

/** A link's outputs lag a retrain, so it is the model's own aspects that say whether the link covers it. */
export function covers(link: Entity | undefined, urn: string, model: Entity | undefined): boolean {
  const linked = linkOf(link)?.model;
  return linked !== undefined && [urn, ...parentsOf(model)].includes(linked);
}

/** The hops that a model reaches without passing a table, and the tables that it reads directly. */
export function hopsNear(model: string, hops: Map<string, Pick<Hop, "kind" | "upstreams">>): string[] {
  const next = (urn: string): string[] => (hops.get(urn)?.kind === "table" ? [] : (hops.get(urn)?.upstreams ?? []));
  return [...reach([model], next).keys()];
}

/**
 * A link says where a model's data comes from. So it replaces the dead ends in the lineage that the model's connector
 * gave: a dataset with no source, or a table that DataHub knows only by name.
 */
export function replaceDeadEnds(hops: Map<string, Hop>, entities: Map<string, Entity>): void {
  const isDeadEnd = ({ urn, kind, upstreams }: Hop): boolean =>
    kind === "gap" || (kind === "table" && upstreams.length === 0 && !entities.get(urn)?.aspects.schemaMetadata);
  for (const model of hops.values()) {
    const links = model.upstreams.filter((urn) => isLinkUrn(urn) && isLive(entities.get(urn)));
    if (links.length === 0) continue;
    const linked = new Set(links.flatMap((link) => [...reach([link], (urn) => hops.get(urn)?.upstreams ?? []).keys()]));
    for (const hop of hopsNear(model.urn, hops).flatMap((urn) => hops.get(urn) ?? []))
      if (isDeadEnd(hop) && !linked.has(hop.urn)) hop.kind = "replaced";
  }
}
