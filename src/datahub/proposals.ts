import { entityTypeOf, isUrn } from "./urn.ts";

/** Replaces a whole aspect. `ifVersion` is the version that was read, or `ABSENT` if the aspect was missing. */
export interface Upsert {
  urn: string;
  aspect: string;
  value: unknown;
  ifVersion?: string;
}

/** Sets or removes entries of a list in an aspect, each found by its `key` field. GMS ignores conditions on it. */
export interface Patch {
  urn: string;
  aspect: string;
  list: string;
  key: string;
  entries: Record<string, object | null>;
}

export type Proposal = Upsert | Patch;

export const ABSENT = "-1";

/** Rest.li reads the aspect as bytes, one per character, so anything beyond ASCII must be escaped. */
export function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Uses GMS's generic patch engine, because its patch templates disagree on the form of a value, even between 1.5.0 and 1.5.0.5. */
function genericPatch({ list, key, entries }: Patch): object {
  const patch = Object.entries(entries).map(([id, value]) => {
    const path = `/${list}/${id.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return value ? { op: "add", path, value } : { op: "remove", path };
  });
  return { arrayPrimaryKeys: { [list]: [key] }, patch };
}

export function encodeProposal(proposal: Proposal): object {
  if (!isUrn(proposal.urn))
    throw new Error(`GMS would silently drop a write to ${proposal.urn}: it is not a valid URN`);
  const patching = "entries" in proposal;
  return {
    entityType: entityTypeOf(proposal.urn),
    entityUrn: proposal.urn,
    aspectName: proposal.aspect,
    changeType: patching ? "PATCH" : "UPSERT",
    aspect: {
      contentType: patching ? "application/json-patch+json" : "application/json",
      value: asciiJson(patching ? genericPatch(proposal) : proposal.value),
    },
    ...(!patching && proposal.ifVersion && { headers: { "If-Version-Match": proposal.ifVersion } }),
  };
}
