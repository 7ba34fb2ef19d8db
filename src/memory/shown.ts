import { digest } from "../base/digest.ts";
import type { DataHub } from "../datahub/client.ts";
import type { Entities } from "../datahub/converge.ts";
import { RESOURCE_ASPECTS, resourceKindOf, resourceUrn } from "../datahub/resources.ts";
import { stampOf } from "../datahub/stamps.ts";
import type { EntryVersion } from "../outbox/store.ts";

// What DataHub shows of a memory: its document and its record.

/** The aspects of a document that Vigil writes or follows, once it is a memory. */
export const SHOWN_ASPECTS = ["documentInfo", "status", "globalTags", "structuredProperties"];

const recordUrnOf = (memory: string): string => resourceUrn("memory", digest(memory));

export function readShown(datahub: DataHub, memories: string[], recordAspects = RESOURCE_ASPECTS): Promise<Entities> {
  return datahub.read([...memories, ...memories.map(recordUrnOf)], (urn) =>
    resourceKindOf(urn) ? recordAspects : SHOWN_ASPECTS,
  );
}

/**
 * Changes when either side does: what the outbox wants shown, or what `readShown` found. Of the record, which is large
 * and which people cannot edit, only its being there counts.
 */
export function shownStampOf({ key, revision }: EntryVersion, shown: Entities): string {
  return [revision, stampOf(shown.get(key)?.stamps), shown.has(recordUrnOf(key))].join(" ");
}
