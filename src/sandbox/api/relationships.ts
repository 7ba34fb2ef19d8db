import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Gms } from "../gms/gms.ts";

const query = z.object({
  // GMS decodes the URN a second time, as a form value.
  urn: z.string().transform((text) => decodeURIComponent(text.replaceAll("+", " "))),
  relationshipTypes: z.union([z.string().transform((type) => [type]), z.array(z.string())]),
  direction: z.enum(["INCOMING", "OUTGOING"]),
  start: z.coerce.number().default(0),
  count: z.coerce.number().default(200),
});

/** The graph index over REST. Unlike GraphQL it serves every type, and it includes soft-deleted entities. */
export function serveRelationships(app: FastifyInstance, gms: Gms): void {
  app.get("/openapi/relationships/v1/", (request) => {
    gms.require("GET_ENTITY");
    const { urn, relationshipTypes, direction, start, count } = query.parse(request.query);
    const [near, far] = direction === "OUTGOING" ? (["source", "target"] as const) : (["target", "source"] as const);
    const all = gms.indexes.edges(urn).filter((edge) => edge[near] === urn && relationshipTypes.includes(edge.type));
    const entities = all.slice(start, start + count).map((edge) => ({ relationshipType: edge.type, urn: edge[far] }));
    return { start, count: entities.length, total: all.length, entities };
  });
}
