import { mapValues, uniqBy } from "es-toolkit";
import type { FastifyInstance } from "fastify";
import { buildSchema, graphql } from "graphql";
import { z } from "zod";
import type { Gms } from "../gms/gms.ts";
import { type Lineage, valuesAt } from "../model/registry.ts";
import { partsOf, typeOf } from "../model/urn.ts";
import { documentFields } from "./graphql-documents.ts";
import { GRAPHQL_TYPES, PLATFORM_PRIVILEGES, SDL } from "./graphql-schema.ts";
import { type SearchInput, searchEntities } from "./search.ts";

const body = z.object({
  query: z.string(),
  operationName: z.string().nullish(),
  variables: z.record(z.string(), z.unknown()).nullish(),
});

type Page = { start?: number | null; count?: number | null };
type LineageInput = Page & { direction: Lineage; separateSiblings?: boolean; includeGhostEntities?: boolean };
type RelationshipsInput = Page & { types: string[]; direction: "INCOMING" | "OUTGOING"; includeSoftDelete: boolean };
type Neighbour = { urn: string; type: string };

function pageOf(all: Neighbour[], { start, count }: Page): Neighbour[] {
  return all.slice(start ?? 0, (start ?? 0) + (count ?? 100));
}

function neighbours(gms: Gms, urn: string, direction: Lineage): Neighbour[] {
  const found = gms.indexes.edges(urn).flatMap(({ source, target, type, lineage }) => {
    if (source === urn && lineage === direction) return [{ urn: target, type }];
    return target === urn && lineage && lineage !== direction ? [{ urn: source, type }] : [];
  });
  return uniqBy(found, (one) => one.urn);
}

function siblingsOf(gms: Gms, urn: string): string[] {
  return valuesAt(gms.read(urn, "siblings")?.value, "siblings").map(String);
}

/** Leaves out the siblings themselves, and of two siblings among their neighbours keeps only the primary. */
function withoutSiblings(gms: Gms, group: string[], pooled: Neighbour[]): Neighbour[] {
  const found = new Set(pooled.map((one) => one.urn).filter((urn) => !group.includes(urn)));
  const shadowed = (urn: string): boolean =>
    !gms.read(urn, "siblings")?.value.primary && siblingsOf(gms, urn).some((twin) => found.has(twin));
  return uniqBy(pooled, (one) => one.urn).filter((one) => found.has(one.urn) && !shadowed(one.urn));
}

/** By default siblings count as one, and their lineage is pooled. */
function lineage(gms: Gms, urn: string, input: LineageInput): object {
  const group = [urn, ...(input.separateSiblings ? [] : siblingsOf(gms, urn))];
  const all = group.flatMap((one) => neighbours(gms, one, input.direction));
  const page = pageOf(all, input);
  // Siblings and deleted or missing entities drop out after paging. The total counts them, and a page can be short.
  const merged = group.length > 1 ? withoutSiblings(gms, group, page) : page;
  const shown = merged.filter((one) => input.includeGhostEntities || gms.store.isLive(one.urn));
  return {
    start: input.start ?? 0,
    count: shown.length,
    total: all.length,
    filtered: page.length - shown.length,
    relationships: shown.map((one) => ({ type: one.type, degree: 1, entity: entity(gms, one.urn) })),
  };
}

function relationships(gms: Gms, urn: string, input: RelationshipsInput): object {
  const [near, far] =
    input.direction === "OUTGOING" ? (["source", "target"] as const) : (["target", "source"] as const);
  const found = gms.indexes
    .edges(urn)
    .filter((edge) => edge[near] === urn && input.types.includes(edge.type))
    .map((edge) => ({ urn: edge[far], type: edge.type }));
  const all = uniqBy(found, (one) => `${one.type} ${one.urn}`);
  const page = pageOf(all, input);
  const shown = page.filter((one) => input.includeSoftDelete || gms.store.isLive(one.urn));
  return {
    start: input.start ?? 0,
    count: shown.length,
    total: all.length - page.length + shown.length,
    relationships: shown.map((one) => ({ type: one.type, direction: input.direction, entity: entity(gms, one.urn) })),
  };
}

function search(gms: Gms, input: SearchInput): object {
  const urns = searchEntities(gms, input);
  const [start, count] = [input.start ?? 0, input.count ?? 10];
  const searchResults = urns.slice(start, start + count).map((urn) => ({ entity: entity(gms, urn) }));
  return { start, count, total: urns.length, searchResults, facets: [] };
}

/** Any well-formed URN resolves, stored or not. A type that GraphQL lacks, such as a deployment, gives null. */
function entity(gms: Gms, urn: string): object | null {
  const [__typename, type] = GRAPHQL_TYPES[typeOf(urn)] ?? [];
  if (!type) return null;
  return {
    __typename,
    urn,
    type,
    username: () => partsOf(urn)[0],
    ...(type === "DOCUMENT" && documentFields(gms, urn)),
    lineage: ({ input }: { input: LineageInput }) => lineage(gms, urn, input),
    relationships: ({ input }: { input: RelationshipsInput }) => relationships(gms, urn, input),
  };
}

/** One URN of a type that GraphQL lacks fails a whole `entities` query. */
function requireEntity(gms: Gms, urn: string): object {
  const found = entity(gms, urn);
  if (!found) throw new Error(`GraphQL has no type for ${urn}`);
  return found;
}

export function serveGraphql(app: FastifyInstance, gms: Gms): void {
  const schema = buildSchema(SDL);
  app.post("/api/graphql", (request) => {
    const { query: source, variables: variableValues, operationName } = body.parse(request.body);
    const rootValue = {
      entity: ({ urn }: { urn: string }) => entity(gms, urn),
      entities: ({ urns, checkForExistence }: { urns: string[]; checkForExistence?: boolean }) =>
        urns.filter((urn) => !checkForExistence || gms.store.history(urn)).map((urn) => requireEntity(gms, urn)),
      searchAcrossEntities: ({ input }: { input: SearchInput }) => search(gms, input),
      me: () => ({
        corpUser: entity(gms, request.actor),
        platformPrivileges: mapValues(PLATFORM_PRIVILEGES, (privilege) => !gms.lacks(privilege)),
      }),
    };
    // Errors come back with status 200, as they do from GMS.
    return graphql({ schema, source, rootValue, variableValues, operationName });
  });
}
