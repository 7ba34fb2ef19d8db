import { chunk } from "es-toolkit";
import { ClientError, GraphQLClient } from "graphql-request";
import pMap from "p-map";
import { ActionableError, UnavailableError } from "../base/errors.ts";
import type { Transport } from "./transport.ts";
import { entityTypeOf } from "./urn.ts";

export type Direction = "UPSTREAM" | "DOWNSTREAM";

const PAGE = 500;
const URNS_PER_QUERY = 200;

/** The types that have lineage in GraphQL. One URN of a type that it cannot resolve would fail a whole query. */
const LINEAGE_TYPES = new Set(
  `dataset schemaField dashboard chart dataFlow dataJob dataProcessInstance assertion erModelRelationship mlModel
  mlModelGroup mlFeature mlPrimaryKey mlFeatureTable`.split(/\s+/),
);

/** Every GraphQL document that Vigil sends. */
export const QUERIES = {
  // One hop at a time: the multi-hop searches are cached for up to a day.
  lineage: `query Lineage($urns: [String!]!, $direction: LineageDirection!, $start: Int!, $count: Int!) {
    entities(urns: $urns) {
      urn
      ... on EntityWithRelationships {
        edges: lineage(input: { direction: $direction, start: $start, count: $count, separateSiblings: true }) {
          total
          relationships { entity { urn } }
        }
      }
    }
  }`,
  assertions: `query Assertions($urns: [String!]!, $start: Int!, $count: Int!) {
    entities(urns: $urns) {
      urn
      edges: relationships(input: { types: ["Asserts"], direction: INCOMING, start: $start, count: $count }) {
        total
        relationships { entity { urn } }
      }
    }
  }`,
  search: `query Search($types: [EntityType!], $orFilters: [AndFilterInput!], $count: Int!) {
    searchAcrossEntities(
      input: { types: $types, query: "*", orFilters: $orFilters, count: $count, searchFlags: { skipCache: true, skipAggregates: true } }
    ) {
      total
      searchResults { entity { urn } }
    }
  }`,
};

interface EdgesAnswer {
  entities: ({
    urn: string;
    edges?: { total: number; relationships: { entity: { urn: string } | null }[] } | null;
  } | null)[];
}

/** DataHub's graph index, which lags writes. Use it to find candidates, then read their aspects to confirm them. */
export class Graph {
  readonly #client: GraphQLClient;
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
    const fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
      return Response.json(await transport.json({ method: "POST", path: "/api/graphql", body: String(init?.body) }));
    };
    this.#client = new GraphQLClient(`${transport.server}/api/graphql`, { fetch, excludeOperationName: true });
  }

  async query<Answer>(name: keyof typeof QUERIES, variables: object = {}): Promise<Answer> {
    try {
      return await this.#client.request<Answer>(QUERIES[name], variables);
    } catch (error) {
      if (!(error instanceof ClientError)) throw error;
      // GMS's message may quote stored metadata, so only its code is passed on.
      const code = Number(error.response.errors?.[0]?.extensions?.code) || 500;
      const problem = `GMS could not answer the ${name} query (${code})`;
      if (code === 403) throw new ActionableError(problem, { remedy: this.#transport.remedyFor("VIEW_ENTITY_PAGE") });
      throw new (code >= 502 ? UnavailableError : Error)(`${problem}: its log says why`);
    }
  }

  /** Asks for many URNs in one request, then for the next page of all those that have more edges. */
  async #edges(name: "lineage" | "assertions", urns: string[], variables: object): Promise<Map<string, string[]>> {
    const found = new Map(urns.map((urn) => [urn, new Set<string>()]));
    const readPages = async (open: string[], start = 0): Promise<void> => {
      const { entities } = await this.query<EdgesAnswer>(name, { ...variables, urns: open, start, count: PAGE });
      const unfinished = entities.flatMap((entity) => {
        if (!entity?.edges) return [];
        for (const edge of entity.edges.relationships) if (edge.entity) found.get(entity.urn)?.add(edge.entity.urn);
        return entity.edges.total > start + PAGE ? [entity.urn] : [];
      });
      if (unfinished.length > 0) await readPages(unfinished, start + PAGE);
    };
    const traceable = [...found.keys()].filter((urn) => LINEAGE_TYPES.has(entityTypeOf(urn)));
    await pMap(chunk(traceable, URNS_PER_QUERY), (some) => readPages(some), { concurrency: 4 });
    return new Map([...found].map(([urn, neighbours]) => [urn, [...neighbours].sort()]));
  }

  /** Each URN's neighbours one hop away, sorted. */
  neighbours(urns: string[], direction: Direction): Promise<Map<string, string[]>> {
    return this.#edges("lineage", urns, { direction });
  }

  /** The entities with an edge of one type to this one, sorted. It uses REST, because GraphQL has no deployments. */
  async incoming(urn: string, relationshipType: string): Promise<string[]> {
    const found = new Set<string>();
    // GMS decodes the URN twice.
    const wanted = { urn: encodeURIComponent(urn), relationshipTypes: relationshipType, direction: "INCOMING" };
    for (let start = 0, total = 1; start < total; start += PAGE) {
      const search = new URLSearchParams({ ...wanted, start: String(start), count: String(PAGE) });
      const page = await this.#transport.json<{ total: number; entities: { urn: string }[] }>({
        method: "GET",
        path: `/openapi/relationships/v1/?${search}`,
        urns: [urn],
        privilege: "VIEW_ENTITY_PAGE",
      });
      for (const entity of page.entities) found.add(entity.urn);
      total = page.total;
    }
    return [...found].sort();
  }

  /** The assertions on each dataset, sorted. */
  assertions(datasets: string[]): Promise<Map<string, string[]>> {
    return this.#edges("assertions", datasets, {});
  }
}
