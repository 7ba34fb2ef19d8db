import { entityTypeOf, isUrn } from "./urn.ts";

export interface PatchOperation {
  op: "add" | "remove";
  path: string;
  value?: unknown;
}

/** One write. `ifVersion` is the aspect version that it was decided on; `ABSENT` if there was none. */
export type Proposal = { urn: string; aspect: string; ifVersion?: string } & (
  | { value: unknown }
  | { patch: PatchOperation[] }
);

export const ABSENT = "-1";

/** Rest.li reads the aspect as bytes, one per character, so anything beyond ASCII must be escaped. */
export function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Sets or removes one entry of a keyed list. A one-element array is the only form that both 1.5 and 1.6 accept. */
export function patchEntry(list: string, key: string, entry: object | undefined): PatchOperation {
  const path = `/${list}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  return entry ? { op: "add", path, value: [entry] } : { op: "remove", path };
}

/** Patches go as bare operation lists, because the generic patch engine discards the version condition. */
export function encodeProposal(proposal: Proposal): object {
  if (!isUrn(proposal.urn))
    throw new Error(`GMS would silently drop a write to ${proposal.urn}: it is not a valid URN`);
  const patching = "patch" in proposal;
  return {
    entityType: entityTypeOf(proposal.urn),
    entityUrn: proposal.urn,
    aspectName: proposal.aspect,
    changeType: patching ? "PATCH" : "UPSERT",
    aspect: {
      contentType: patching ? "application/json-patch+json" : "application/json",
      value: asciiJson(patching ? proposal.patch : proposal.value),
    },
    ...(proposal.ifVersion && { headers: { "If-Version-Match": proposal.ifVersion } }),
  };
}
