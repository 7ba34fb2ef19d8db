import { mapValues, uniqBy } from "es-toolkit";
import type { FastifyInstance } from "fastify";
import { buildSchema, graphql } from "graphql";
import { z } from "zod";
import type { Gms } from "../gms/gms.ts";
import { valuesAt } from "../model/registry.ts";
import type { Lineage } from "../model/relationships.ts";
import { partsOf, typeOf } from "../model/urn.ts";
import { documentFields, type SearchInput, searchDocuments } from "./document-search.ts";
import { GRAPHQL_TYPES, PLATFORM_PRIVILEGES, SDL } from "./graphql-schema.ts";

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
  return gms.indexes.edges(urn).flatMap(({ source, target, type, lineage }) => {
    if (source === urn && lineage === direction) return [{ urn: target, type }];
    return target === urn && lineage && lineage !== direction ? [{ urn: source, type }] : [];
  });
}

/** By default siblings count as one: their lineage is pooled, and of two in the answer only the primary stays. */
function mergedNeighbours(gms: Gms, urn: string, direction: Lineage): Neighbour[] {
  const siblings = (one: string): string[] => valuesAt(gms.read(one, "siblings")?.value, "siblings").map(String);
  const group = [urn, ...siblings(urn)];
  const pooled = group.flatMap((one) => neighbours(gms, one, direction));
  if (group.length === 1) return pooled;
  const found = new Set(pooled.map((one) => one.urn).filter((one) => !group.includes(one)));
  const shadowed = (one: string): boolean =>
    !gms.read(one, "siblings")?.value.primary && siblings(one).some((twin) => found.has(twin));
  return pooled.filter((one) => found.has(one.urn) && !shadowed(one.urn));
}

function lineage(gms: Gms, urn: string, input: LineageInput): object {
  const found = (input.separateSiblings ? neighbours : mergedNeighbours)(gms, urn, input.direction);
  const ghosts = input.includeGhostEntities;
  const all = uniqBy(found, (one) => one.urn).filter((one) => ghosts || !gms.indexes.isRemoved(one.urn));
  const page = pageOf(all, input);
  // Entities that are missing from the store drop out after paging, so a page can be short while more remain.
  const shown = page.filter((one) => ghosts || gms.store.isLive(one.urn));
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
  const urns = searchDocuments(gms, input);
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

export function serveGraphql(app: FastifyInstance, gms: Gms): void {
  const schema = buildSchema(SDL);
  app.post("/api/graphql", (request) => {
    const { query: source, variables: variableValues, operationName } = body.parse(request.body);
    const rootValue = {
      entity: ({ urn }: { urn: string }) => entity(gms, urn),
      entities: ({ urns, checkForExistence }: { urns: string[]; checkForExistence?: boolean }) =>
        urns.filter((urn) => !checkForExistence || gms.store.history(urn)).map((urn) => entity(gms, urn)),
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
