import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { InputError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";
import { askToSignIn, opensPage } from "./sign-in.ts";

/** An operator may do everything, and an agent only what MCP offers. */
export type Role = "operator" | "agent";

declare module "fastify" {
  interface FastifyRequest {
    role: Role;
  }
  interface FastifyContextConfig {
    /** A route is closed to the agent token unless it sets this. */
    forAgents?: boolean;
  }
}

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i;

/** Probes come from orchestrators that hold no token, and learn nothing but up or down. */
const OPEN_ROUTES = new Set(["/healthz", "/readyz"]);

export function checkBinding({ host, token, agent_token }: Config["http"]): void {
  if (agent_token && (!token || token === agent_token)) {
    throw new InputError("http.agent_token restricts nothing unless http.token is set too, to another value");
  }
  if (!token && !LOOPBACK.test(host)) {
    throw new InputError(`http.host ${host} can be reached from other machines`, {
      remedy: 'set http.token, for example to the output of "openssl rand -hex 32"',
    });
  }
}

/** A bearer token, or a Basic password with any user name, which is what a browser asks its user for. */
function tokenIn(authorization = ""): string {
  const [scheme = "", credentials = ""] = authorization.split(/ (.*)/);
  if (scheme.toLowerCase() === "bearer") return credentials.trim();
  return scheme.toLowerCase() === "basic"
    ? Buffer.from(credentials, "base64")
        .toString()
        .replace(/^[^:]*:/, "")
    : "";
}

function matches(given: string, token: string | undefined): boolean {
  return token !== undefined && timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", token, "buffer"));
}

export function roleOf({ token, agent_token }: Config["http"], authorization: string | undefined): Role | undefined {
  if (!token) return "operator";
  const given = tokenIn(authorization);
  if (matches(given, token)) return "operator";
  return matches(given, agent_token) ? "agent" : undefined;
}

/** Keeps out callers without the token, and web pages on other sites, whether they call directly or rebind their name. */
export function addAccessControl(app: FastifyInstance, http: Config["http"]): void {
  const published = http.public_url ? new URL(http.public_url) : undefined;
  const hostOf = (origin: string): string | undefined => (URL.canParse(origin) ? new URL(origin).host : undefined);
  app.decorateRequest("role", "agent");
  app.addHook("onRequest", async (request, reply) => {
    if (OPEN_ROUTES.has(request.routeOptions.url ?? "")) return;
    // Beyond loopback a daemon has many names, such as a Kubernetes service's, and the token is what protects it.
    if (LOOPBACK.test(http.host) && !LOOPBACK.test(request.hostname) && request.hostname !== published?.hostname) {
      return reply
        .code(403)
        .send({ error: "this Host is not allowed: set http.public_url to the address that you use" });
    }
    const { origin, host, authorization } = request.headers;
    if (origin !== undefined && origin !== published?.origin && hostOf(origin) !== host) {
      return reply.code(403).send({ error: "requests from other sites are not allowed" });
    }
    const role = roleOf(http, authorization);
    // A browser keeps a password until it is challenged again, so a refusal would leave it stuck with the agent token.
    if (!role || (role === "agent" && opensPage(request))) return askToSignIn(request, reply);
    if (role === "agent" && !request.routeOptions.config.forAgents) {
      return reply.code(403).send({ error: "the agent token reaches only what MCP offers: this needs http.token" });
    }
    request.role = role;
  });
}
