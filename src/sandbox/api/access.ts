import type { FastifyRequest } from "fastify";
import type { Gms } from "../gms/gms.ts";
import type { Item } from "../gms/ingest.ts";
import { SYSTEM_ACTOR } from "../gms/store.ts";
import { Refusal } from "../model/refusal.ts";
import { typeOf } from "../model/urn.ts";

declare module "fastify" {
  interface FastifyRequest {
    actor: string;
  }
}

/** The user that the sandbox's token belongs to. */
export const TOKEN_ACTOR = "urn:li:corpuser:sandbox";

/** Who is calling, or undefined if the credentials are wrong. The system's Basic header is not base64. */
export function authenticate({ headers }: FastifyRequest, token: string | undefined): string | undefined {
  if (!token) return String(headers["x-datahub-actor"] ?? SYSTEM_ACTOR);
  if (headers.authorization === `Bearer ${token}`) return TOKEN_ACTOR;
  return headers.authorization === `Basic __datahub_system:${token}` ? SYSTEM_ACTOR : undefined;
}

const MANAGED: Record<string, string> = {
  structuredProperty: "MANAGE_STRUCTURED_PROPERTIES",
  document: "MANAGE_DOCUMENTS",
};

export function authorizeWrites(gms: Gms, items: Item[]): void {
  gms.require("EDIT_ENTITY");
  for (const { urn, aspectName } of items) {
    gms.require(MANAGED[typeOf(urn)] ?? "EDIT_ENTITY");
    // This privilege is checked by a validator, so its absence does not look like a 403.
    if (aspectName === "globalTags" && gms.lacks("EDIT_ENTITY_TAGS")) {
      throw new Refusal("validation", `Unauthorized to modify one or more tag Urns on ${urn}`);
    }
  }
}
