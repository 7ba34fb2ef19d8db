import { setTimeout as sleep } from "node:timers/promises";
import Fastify, { type FastifyInstance } from "fastify";
import { ZodError, z } from "zod";
import { messageOf } from "../../base/errors.ts";
import { PatchError } from "../../base/metadata/patch-lists.ts";
import type { Gms } from "../gms/gms.ts";
import { timeline } from "../gms/timeline.ts";
import { Refusal, type RefusalKind } from "../model/refusal.ts";
import { authenticate, type Credentials } from "./access.ts";
import type { Costs } from "./costs.ts";
import { serveEntities } from "./entities.ts";
import { servePoll, serveSchemaRegistry } from "./events.ts";
import { serveGraphql } from "./graphql.ts";
import { serveRelationships } from "./relationships.ts";
import { serveRestli } from "./restli.ts";

const MAX_BODY_BYTES = 64 * 1024 * 1024;
const OPEN_ROUTES = /^\/(health$|config$|schema-registry\/)/;
const VERSIONS = { "1.5.0": "v1.5.0", "1.5": "v1.5.0.6", "1.6": "v1.6.0.15", "1.7": "v1.7.0", "1.8": "v1.8.0" };

const ANSWERS: Record<RefusalKind, { restli: number; openapi: number; error?: string }> = {
  argument: { restli: 400, openapi: 400 },
  validation: { restli: 422, openapi: 400, error: "Validation Error" },
  precondition: { restli: 422, openapi: 412, error: "Precondition Error" },
  forbidden: { restli: 403, openapi: 403 },
  internal: { restli: 500, openapi: 500 },
};

const timelineQuery = z.object({
  categories: z.union([z.string(), z.array(z.string())]).transform((given) => String(given).split(",")),
  startTime: z.coerce.number().int().default(-1),
  endTime: z.coerce.number().int().default(0),
});

function toRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof PatchError) return new Refusal("internal", error.message);
  if (error instanceof ZodError) return new Refusal("argument", z.prettifyError(error).replace(/\s+/g, " "));
  const malformed = error instanceof SyntaxError || ((error as { statusCode?: number }).statusCode ?? 500) < 500;
  return new Refusal(malformed ? "argument" : "internal", messageOf(error));
}

export interface AppOptions extends Credentials {
  costs: Costs;
  topic: string;
  /** Filled with a count for each method and route. */
  requests: Record<string, number>;
}

export function buildApp(gms: Gms, { costs, topic, requests, ...credentials }: AppOptions): FastifyInstance {
  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    exposeHeadRoutes: false,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 8192 },
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(/^application\/.*json/, { parseAs: "string" }, async (_: unknown, text: string) =>
    text ? JSON.parse(text) : undefined,
  );

  app.decorateRequest("actor", "");
  app.addHook("onRequest", async (request, reply) => {
    const route = request.routeOptions.url ?? "(unknown)";
    requests[`${request.method} ${route}`] = (requests[`${request.method} ${route}`] ?? 0) + 1;
    if (costs.latencyMs) await sleep(costs.latencyMs);
    const actor = authenticate(request, credentials);
    if (actor) request.actor = actor;
    else if (!OPEN_ROUTES.test(route)) return reply.code(401).type("text/html").send("<h2>HTTP ERROR 401</h2>");
  });

  app.setErrorHandler((error, request, reply) => {
    const { kind, message } = toRefusal(error);
    const { restli, openapi, error: title } = ANSWERS[kind];
    if (!request.url.startsWith("/openapi/")) {
      const exceptionClass = "com.linkedin.restli.server.RestLiServiceException";
      return reply.code(restli).send({ exceptionClass, message, status: restli });
    }
    if (kind === "internal") return reply.code(openapi).send({ error: "Internal server error occurred" });
    return reply.code(openapi).send(title ? { error: title, message } : { error: message });
  });

  app.get("/health", (_, reply) => reply.send());
  app.get("/config", () => ({
    noCode: "true",
    patchCapable: true,
    retention: "true",
    statefulIngestionCapable: true,
    versions: { "acryldata/datahub": { version: VERSIONS[gms.store.mode] } },
    datahub: { serverEnv: "core", serverType: "quickstart" },
    telemetry: { enabledCli: false, enabledIngestion: false },
  }));
  app.get<{ Params: { urn: string } }>("/openapi/v2/timeline/v1/:urn", (request) => {
    gms.require("GET_TIMELINE");
    const { categories, startTime, endTime } = timelineQuery.parse(request.query);
    return timeline(gms.store, request.params.urn, categories, startTime, endTime);
  });
  serveRestli(app, gms, costs);
  serveEntities(app, gms);
  serveRelationships(app, gms);
  servePoll(app, gms);
  serveSchemaRegistry(app, topic);
  serveGraphql(app, gms);
  return app;
}
