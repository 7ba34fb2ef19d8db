import type { FastifyRequest } from "fastify";
import { SYSTEM_ACTOR } from "../../base/metadata/aspect.ts";
import type { Gms } from "../gms/gms.ts";
import type { Item } from "../gms/ingest.ts";
import { TOKEN_ACTOR } from "../gms/policies.ts";
import { atLeast } from "../model/modes.ts";
import { itemRefusal } from "../model/refusal.ts";
import { typeOf } from "../model/urn.ts";

declare module "fastify" {
  interface FastifyRequest {
    actor: string;
  }
}

export interface Credentials {
  /** Turns authentication on. */
  token?: string;
  /** The user that the token belongs to. By default it is an administrator. */
  tokenActor?: string;
}

/** Who is calling, or undefined if the credentials are wrong. The system's Basic header is not base64. */
export function authenticate({ headers }: FastifyRequest, { token, tokenActor }: Credentials): string | undefined {
  if (!token) {
    const id = /^urn:li:\w+:(.+)$/.exec(String(headers["x-datahub-actor"] || SYSTEM_ACTOR))?.[1];
    return id && `urn:li:corpuser:${id}`;
  }
  if (headers.authorization === `Bearer ${token}`) return tokenActor ?? TOKEN_ACTOR;
  return headers.authorization === `Basic __datahub_system:${token}` ? SYSTEM_ACTOR : undefined;
}

const MANAGED: Record<string, string> = {
  structuredProperty: "MANAGE_STRUCTURED_PROPERTIES",
  document: "MANAGE_DOCUMENTS",
};

export function authorizeWrites(gms: Gms, items: Item[], actor: string): void {
  gms.require("EDIT_ENTITY");
  for (const item of items) {
    // From 1.8 a write to a missing entity is authorised as its creation, which for a property takes more than editing.
    const definesProperty = typeOf(item.urn) === "structuredProperty" && !gms.store.history(item.urn);
    const needsMore = definesProperty && atLeast(gms.store.mode, "1.8");
    gms.authorize(actor, needsMore ? "MANAGE_STRUCTURED_PROPERTIES" : "EDIT_ENTITY", item.urn);
    gms.require(MANAGED[typeOf(item.urn)] ?? "EDIT_ENTITY");
    // This privilege is checked by a validator, so its absence does not look like a 403.
    if (item.aspectName === "globalTags" && gms.lacks("EDIT_ENTITY_TAGS")) {
      throw itemRefusal("validation", item, "Unauthorized to modify one or more tag Urns");
    }
  }
}
