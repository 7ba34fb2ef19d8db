import { groupBy, mapValues } from "es-toolkit";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { headers, systemMetadata } from "../../base/metadata/proposals.ts";
import type { Gms } from "../gms/gms.ts";
import { type Item, prepare } from "../gms/ingest.ts";
import { Refusal } from "../model/refusal.ts";
import { isTimeseries } from "../model/registry.ts";
import { keyOf, partsOf, typeOf } from "../model/urn.ts";
import { authorizeWrites } from "./access.ts";

const BASE = "/openapi/v3/entity";
const MAX_PAGE = 10_000;

const flag = (fallback: boolean): z.ZodType<boolean> => z.stringbool().default(fallback);
const names = z
  .union([z.string(), z.array(z.string())])
  .default([])
  .transform((given) => [given].flat().flatMap((list) => list.split(",").filter(Boolean)));
const readQuery = z.object({
  systemMetadata: flag(false),
  includeSoftDelete: flag(false),
  aspects: names,
  version: z.coerce.number().int().default(0),
  count: z.coerce.number().int().min(0).default(10),
  query: z.string().default("*"),
  scrollId: z.string().optional(),
});
const writeQuery = z.object({ async: z.stringbool().optional(), createIfNotExists: flag(true) });
const item = z.object({ value: z.unknown().optional(), headers, systemMetadata });
const entities = z.array(z.object({ urn: z.string() }).catchall(item));
const entitiesByType = z.record(z.string(), entities);

type Sent = z.infer<typeof entities>;
type Request = FastifyRequest<{ Params: { type: string; urn: string; aspect?: string } }>;
type Entity = Record<string, unknown>;

function toEntities(items: Item[]): Entity[] {
  return Object.entries(groupBy(items, ({ urn }) => urn)).map(([urn, own]) => {
    return { urn, ...Object.fromEntries(own.map(({ aspectName, value }) => [aspectName, { value }])) };
  });
}

function lastUrnIn(scrollId: string): string {
  try {
    return String(JSON.parse(Buffer.from(scrollId, "base64").toString()).sort[0]);
  } catch {
    throw new Refusal("argument", "Invalid scrollId");
  }
}

/** OpenAPI v3's entity routes. */
export function serveEntities(app: FastifyInstance, gms: Gms): void {
  /** Names that the type lacks are ignored. An entity with none of the aspects asked for is left out. */
  function read(urn: string, wanted: [name: string, version: number][], withMetadata: boolean): Entity[] {
    gms.require("GET_ENTITY");
    partsOf(urn);
    const spec = gms.store.spec(typeOf(urn));
    keyOf(urn, spec);
    const { aspects } = spec;
    const known = wanted.filter(([name]) => aspects.has(name));
    const found = (known.length > 0 ? known : [...aspects].map((name) => [name, 0] as const)).flatMap(
      ([name, version]) => {
        const row = gms.read(urn, name, version);
        if (!row) return [];
        const { value, systemMetadata } = row;
        const auditStamp = isTimeseries(name) ? undefined : row.auditStamp;
        return [[name, withMetadata ? { value, systemMetadata, auditStamp } : { value }]];
      },
    );
    return found.length > 0 ? [{ urn, ...Object.fromEntries(found) }] : [];
  }

  function batchGet(sent: Sent, request: FastifyRequest): Entity[] {
    const withMetadata = readQuery.parse(request.query).systemMetadata;
    // A URN that is named twice is answered once, with the last version asked for of each aspect.
    const merged = new Map<string, Record<string, z.infer<typeof item>>>();
    for (const { urn, ...aspects } of sent) merged.set(urn, { ...merged.get(urn), ...aspects });
    return [...merged].flatMap(([urn, aspects]) => {
      const versions = mapValues(aspects, (aspect) => Number(aspect.headers?.["If-Version-Match"] ?? 0));
      return read(urn, Object.entries(versions), withMetadata);
    });
  }

  /** Returns what was queued, or what was written. */
  function write(items: Item[], request: FastifyRequest, reply: FastifyReply, asyncByDefault: boolean): Item[] {
    authorizeWrites(gms, items, request.actor);
    if (writeQuery.parse(request.query).async ?? asyncByDefault) {
      gms.enqueue(items, request.actor);
      reply.code(202);
      return items;
    }
    return [...gms.write(items, request.actor), ...items.filter(({ aspectName }) => isTimeseries(aspectName))];
  }

  function toItems(sent: Sent, method: string): Item[] {
    const changeType = method === "PATCH" ? "PATCH" : "UPSERT";
    return sent.flatMap(({ urn, ...aspects }) =>
      Object.entries(aspects).map(([aspectName, aspect]) =>
        prepare(gms.store, { ...aspect, value: aspect.value, urn, aspectName, changeType }),
      ),
    );
  }

  const notFound = (reply: FastifyReply): FastifyReply => reply.code(404).header("Not-Found-Reason", "ENTITY").send();

  app.post(`${BASE}/generic/batchGet`, (request) =>
    mapValues(entitiesByType.parse(request.body), (sent) => batchGet(sent, request)),
  );
  app.post(`${BASE}/:type/batchGet`, (request) => batchGet(entities.parse(request.body), request));

  app.get(`${BASE}/:type`, (request: Request) => {
    const { query, scrollId, aspects, includeSoftDelete, ...options } = readQuery.parse(request.query);
    const type = [...gms.store.specs.keys()].find((name) => name.toLowerCase() === request.params.type.toLowerCase());
    const after = scrollId ? lastUrnIn(scrollId) : "";
    const count = Math.min(options.count, MAX_PAGE);
    const name = gms.store.spec(type ?? request.params.type).type;
    gms.require("GET_ENTITY");
    const [urns, totalCount] = gms.indexes.scroll(name, query, after, count, includeSoftDelete);
    const last = urns[count - 1];
    const wanted = aspects.map((aspect): [string, number] => [aspect, 0]);
    return {
      scrollId: last && Buffer.from(JSON.stringify({ sort: [last] })).toString("base64"),
      entities: urns.flatMap((urn) => read(urn, wanted, options.systemMetadata)),
      facets: [],
      totalCount,
    };
  });

  const one = `${BASE}/:type/:urn/:aspect?`;
  app.get(one, (request: Request, reply) => {
    const { urn, aspect } = request.params;
    const query = readQuery.parse(request.query);
    const wanted = (aspect ? [aspect] : query.aspects).map((name): [string, number] => [name, query.version]);
    const [entity] = read(urn, wanted, query.systemMetadata);
    return (aspect ? entity?.[aspect] : entity) ?? notFound(reply);
  });
  app.head(one, ({ params: { urn, aspect } }: Request, reply) => {
    return reply.code(gms.store.isLive(urn) && (!aspect || gms.store.latest(urn, aspect)) ? 204 : 404).send();
  });
  app.delete(one, (request: Request, reply) => {
    const { urn, aspect } = request.params;
    gms.authorize(request.actor, "DELETE_ENTITY", urn);
    partsOf(urn);
    const { aspects } = readQuery.parse(request.query);
    for (const name of aspects.length > 0 ? aspects : [aspect]) gms.delete(urn, name, request.actor);
    return reply.send();
  });

  app.route({
    method: ["POST", "PATCH"],
    url: `${BASE}/:type`,
    handler(request: Request, reply) {
      const sent =
        request.params.type === "generic" ? entitiesByType.parse(request.body) : entities.parse(request.body);
      const written = toEntities(write(toItems(Object.values(sent).flat(), request.method), request, reply, true));
      return Array.isArray(sent) ? written : groupBy(written, ({ urn }) => typeOf(String(urn)));
    },
  });
  app.route({
    method: ["POST", "PATCH"],
    url: `${BASE}/:type/:urn/:aspect`,
    handler(request: Request, reply) {
      const { urn, aspect: aspectName = "" } = request.params;
      const creates = writeQuery.parse(request.query).createIfNotExists && !isTimeseries(aspectName);
      const sent =
        request.method === "PATCH"
          ? { value: request.body, changeType: "PATCH" }
          : { value: undefined, ...item.parse(request.body), changeType: creates ? "CREATE" : "UPSERT" };
      write([prepare(gms.store, { ...sent, urn, aspectName })], request, reply, false);
      return { urn, [aspectName]: { value: gms.store.latest(urn, aspectName)?.value ?? sent.value } };
    },
  });
}
