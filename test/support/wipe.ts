import { entry } from "./catalog.ts";

const isVigils = (urn) => /^urn:li:\w+:vigil[-.]/.test(urn);

/**
 * Hard-deletes everything in a sandbox but its policies. Returns what ingestion would bring back, as entries: the
 * catalog without Vigil's entities and marks.
 */
export function wipe(gms) {
  const urns = gms.urns().filter((urn) => !urn.startsWith("urn:li:dataHubPolicy:"));
  const ingested = urns
    .filter((urn) => !isVigils(urn))
    .flatMap((urn) => {
      const { incidentsSummary: _, globalTags, ...aspects } = gms.entity(urn);
      if (aspects.documentInfo) delete aspects.structuredProperties;
      if (globalTags) aspects.globalTags = { tags: globalTags.tags.filter(({ tag }) => !isVigils(tag)) };
      return Object.entries(aspects).map(([name, value]) => entry(urn, name, value));
    });
  // Deleting a property starts a hook that patches whatever the index says has it, so the properties go last.
  const isProperty = (urn) => urn.startsWith("urn:li:structuredProperty:");
  for (const urn of urns.filter((one) => !isProperty(one))) gms.delete(urn);
  void gms.settle();
  for (const urn of urns.filter(isProperty)) gms.delete(urn);
  void gms.settle();
  return ingested;
}
