import { type Dispatcher, interceptors, request } from "undici";
import { InputError, messageOf, UnavailableError } from "../base/errors.ts";
import { openDispatcher } from "../base/network.ts";
import type { Config } from "../config/schema.ts";

/** GMS is up and refused this one request. */
export class GmsError extends Error {
  override name = "GmsError";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface Call {
  method: "GET" | "POST" | "DELETE";
  path: string;
  body?: string;
  /** How long GMS may hold this request on purpose, on top of the usual timeout. */
  waitMs?: number;
  signal?: AbortSignal;
}

/** A read that any working GMS answers, and that needs credentials where /health and /config do not. */
const CANARY: Call = {
  method: "POST",
  path: "/openapi/v3/entity/generic/batchGet",
  body: JSON.stringify({ tag: [{ urn: "urn:li:tag:vigil.expired", tagKey: {} }] }),
};

function causeIn(body: string): string {
  // Rest.li and OpenAPI name their fields differently, and Rest.li appends a stack trace.
  const field = (name: string): string | undefined =>
    new RegExp(`"${name}"\\s*:\\s*"((?:[^"\\\\]|\\\\.){1,1000})`).exec(body)?.[1];
  return field("message") ?? field("errorMessage") ?? field("error") ?? "no detail given";
}

/** HTTP to GMS: credentials, timeouts, retries that honour Retry-After, and errors sorted by whether waiting helps. */
export class Transport {
  readonly server: string;
  readonly #timeoutMs: number;
  readonly #headers: Record<string, string>;
  readonly #dispatcher: Dispatcher;

  constructor({ datahub, proxy }: Pick<Config, "datahub" | "proxy">) {
    this.server = datahub.server.replace(/\/+$/, "");
    this.#timeoutMs = datahub.timeout;
    // The system header is "Basic" by name only: GMS expects it without base64.
    const system = datahub.system_client_secret && `Basic ${datahub.system_client_id}:${datahub.system_client_secret}`;
    const authorization = datahub.token ? `Bearer ${datahub.token}` : system;
    this.#headers = {
      accept: "application/json",
      "content-type": "application/json",
      "x-restli-protocol-version": "2.0.0",
      "x-datahub-actor": datahub.actor,
      ...(authorization && { authorization }),
    };
    // Every write is conditional or idempotent, so POST is as safe to repeat as GET.
    this.#dispatcher = openDispatcher(proxy).compose(
      interceptors.retry({
        methods: ["GET", "POST", "DELETE"],
        maxRetries: 2,
        minTimeout: 50,
        maxTimeout: 120_000,
        throwOnError: false,
      }),
    );
  }

  async #exchange({ method, path, body, waitMs = 0, signal }: Call): Promise<{ status: number; text: string }> {
    const timeout = this.#timeoutMs + waitMs;
    try {
      const answer = await request(this.server + path, {
        dispatcher: this.#dispatcher,
        headers: this.#headers,
        headersTimeout: timeout,
        bodyTimeout: timeout,
        method,
        body,
        signal,
      });
      return { status: answer.statusCode, text: await answer.body.text() };
    } catch (error) {
      throw new UnavailableError(
        `cannot reach GMS at ${this.server} (${messageOf(error).replace(/\s+/g, " ").trim()}): check that it is up, and datahub.server`,
      );
    }
  }

  async text(call: Call): Promise<string> {
    const { status, text } = await this.#exchange(call);
    if (status < 300 && !/^\s*</.test(text)) return text;
    if (status === 401) {
      throw new UnavailableError(
        `GMS at ${this.server} refused the credentials (401): set datahub.token to a valid access token`,
      );
    }
    if (status < 400 || status === 404) {
      throw new UnavailableError(
        `${this.server} does not answer as GMS does (${status}): set datahub.server to GMS (often port 8080), not the frontend (9002)`,
      );
    }
    const message = `GMS answered ${status} to ${call.path.split(/\/urn|\?/)[0]}: ${causeIn(text)}`;
    // A 500 means either an outage or one request that GMS cannot serve, and only the first is worth waiting out.
    const outage = status === 429 || status > 500 || (status === 500 && (await this.#exchange(CANARY)).status >= 429);
    throw outage ? new UnavailableError(message) : new GmsError(status, message);
  }

  async json<Answer>(call: Call): Promise<Answer> {
    return JSON.parse(await this.text(call)) as Answer;
  }

  async checkCredentials(): Promise<void> {
    // The frontend passes reads on to GMS but not writes, so with a good token it would pass for GMS until the first.
    const { text } = await this.#exchange({ method: "GET", path: "/config" });
    if (/"application"\s*:\s*"datahub-frontend"/.test(text)) {
      throw new InputError(
        `${this.server} is DataHub's frontend, not GMS: set datahub.server to GMS (often port 8080), or to ${this.server}/api/gms`,
      );
    }
    await this.text(CANARY);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
