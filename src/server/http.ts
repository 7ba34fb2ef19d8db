import swagger from "@fastify/swagger";
import type { McpHttpHandler } from "@modelcontextprotocol/server";
import { once } from "es-toolkit";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply } from "fastify";
import { jsonSchemaTransform } from "fastify-type-provider-zod";
import { z } from "zod";
import { callAsAgent, isAgentOperation } from "../api/agents.ts";
import { type Api, type Call, ENDPOINTS, type Endpoint, type Operation } from "../api/endpoints.ts";
import {
  AmbiguousError,
  ForbiddenError,
  InputError,
  messageOf,
  NotFoundError,
  OutdatedError,
  UnavailableError,
} from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import { VERSION } from "../base/version.ts";
import type { Config } from "../config/schema.ts";
import { GmsError } from "../datahub/refusals.ts";
import type { Intake } from "../events/event.ts";
import { validate } from "../events/input.ts";
import { addAccessControl, checkBinding, roleOf } from "./access.ts";
import { addEventRoutes, type ResolveModel } from "./event-routes.ts";
import { refuseBodiesPastHeap } from "./large-bodies.ts";
import { addPageRoutes } from "./page.ts";
import { refusePort } from "./port.ts";
import { addTransferRoutes } from "./transfer-routes.ts";

const MAX_BODY_BYTES = 1024 * 1024;

export interface ServerParts {
  api: Api;
  intake: Intake;
  resolveModel: ResolveModel;
  liveness(): string[];
  readiness(): Promise<string[]>;
  metrics(): Promise<{ contentType: string; text: string }>;
}

function statusFor(error: unknown): number {
  if (error instanceof ForbiddenError) return 403;
  if (error instanceof OutdatedError) return 409;
  if (error instanceof InputError) return error instanceof NotFoundError ? 404 : 400;
  if (error instanceof UnavailableError) return 503;
  return error instanceof GmsError ? 502 : ((error as FastifyError).statusCode ?? 500);
}

function addApiRoutes(app: FastifyInstance, call: Call): void {
  const failure = z.object({
    error: z.string(),
    candidates: z.array(z.string()).optional().describe("The URNs that an ambiguous name fits"),
  });
  for (const [name, endpoint] of Object.entries(ENDPOINTS) as [Operation, Endpoint][]) {
    const { method, path, summary, input, output, status = 200, bodyLimit } = endpoint;
    const response = { [status]: output, "4xx": failure, "5xx": failure };
    const forAgents = isAgentOperation(name);
    app.route({
      method,
      url: path,
      bodyLimit,
      schema: { operationId: name, summary, [method === "GET" ? "querystring" : "body"]: input, response },
      config: { forAgents },
      handler: async (request, reply) => {
        const given = method === "GET" ? request.query : (request.body ?? {});
        const answer =
          forAgents && request.role === "agent" ? callAsAgent(call, name, given) : call(name, given as never);
        return reply.code(status).send(await answer);
      },
    });
  }
}

/** Each request has a server of its own and there are no sessions, so any replica can answer any request. */
function addMcpRoute(app: FastifyInstance, call: Call): void {
  let handler: McpHttpHandler | undefined;
  // Loaded on first use, which keeps the SDK out of the start-up time.
  const load = once(async () => {
    const [{ createMcpServer }, { createMcpHandler }, { toNodeHandler }] = await Promise.all([
      import("./mcp.ts"),
      import("@modelcontextprotocol/server"),
      import("@modelcontextprotocol/node"),
    ]);
    handler = createMcpHandler(() => createMcpServer(call));
    return toNodeHandler(handler);
  });
  app.addHook("preClose", async () => handler?.close());
  const config = { forAgents: true };
  app.post("/mcp", { config, schema: { summary: "MCP over streamable HTTP" } }, async (request, reply) => {
    const serve = await load();
    await serve(request.raw, reply.hijack().raw, request.body);
  });
  app.route({
    method: ["GET", "DELETE"],
    url: "/mcp",
    config,
    schema: { hide: true },
    handler: (_, reply) => reply.code(405).header("allow", "POST").send({ error: "use POST" }),
  });
}

function addProbeRoutes(app: FastifyInstance, config: Config, parts: ServerParts): void {
  const probe = (url: string, summary: string, problemsOf: () => string[] | Promise<string[]>): void => {
    app.get(url, { schema: { summary, security: [] } }, async (request, reply): Promise<FastifyReply> => {
      const problems = await problemsOf();
      const shown = roleOf(config.http, request.headers.authorization) === "operator" ? problems : undefined;
      return reply.code(problems.length > 0 ? 503 : 200).send({ ok: problems.length === 0, problems: shown });
    });
  };
  probe("/healthz", "503 if the process is stuck and should be restarted", parts.liveness);
  probe("/readyz", "200 while it is consuming events and running jobs", parts.readiness);
  app.get("/metrics", { schema: { summary: "Prometheus metrics" } }, async (_, reply) => {
    const { contentType, text } = await parts.metrics();
    return reply.type(contentType).send(text);
  });
  app.get("/openapi.json", { schema: { hide: true } }, async () => app.swagger());
}

export async function listen(config: Config, log: Logger, parts: ServerParts): Promise<FastifyInstance> {
  const { host, port } = config.http;
  checkBinding(config.http);
  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: 30_000,
    forceCloseConnections: "idle",
    // `call` validates, so that HTTP and MCP refuse the same input with the same words. Given here, these also keep
    // Fastify from loading its own compilers.
    schemaController: {
      compilersFactory: {
        buildValidator: () => () => (() => true) as never,
        buildSerializer: () => () => (data) => JSON.stringify(data),
      },
    },
  });
  app.removeContentTypeParser("text/plain");
  app.setErrorHandler((err, request, reply) => {
    const status = statusFor(err);
    if (status >= 500)
      log[status === 500 ? "error" : "warn"]({ err, route: request.routeOptions.url }, "request failed");
    const error = status === 415 ? "send JSON, with Content-Type: application/json" : messageOf(err);
    return reply.code(status).send({ error, candidates: err instanceof AmbiguousError ? err.candidates : undefined });
  });
  app.setNotFoundHandler((_, reply) => reply.code(404).send({ error: "there is no such route: see /openapi.json" }));
  addAccessControl(app, config.http);
  refuseBodiesPastHeap(app);
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Vigil", version: VERSION },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: config.http.token ? [{ token: [] }] : [],
    },
    transform: jsonSchemaTransform,
  });

  const call: Call = async (name, input) => parts.api[name](validate(ENDPOINTS[name].input, input) as never) as never;
  addApiRoutes(app, call);
  await addTransferRoutes(app, parts.api);
  addEventRoutes(app, config, parts.intake, parts.resolveModel);
  addMcpRoute(app, call);
  addPageRoutes(app);
  addProbeRoutes(app, config, parts);
  await app.listen({ host, port }).catch((error: NodeJS.ErrnoException) => refusePort(config.http, error));
  return app;
}
