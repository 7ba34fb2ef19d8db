import { type Dispatcher, errors, interceptors, request } from "undici";
import { currentSignal, pauseIfAsked } from "../base/cancellation.ts";
import { InputError, messageOf, TimedOutError, UnavailableError } from "../base/errors.ts";
import { openDispatcher } from "../base/network.ts";
import type { Config } from "../config/schema.ts";
import { ConflictError, GmsError, type RefusalReason, reasonFor, refusedUrn } from "./refusals.ts";

export interface Call {
  method: "GET" | "POST" | "DELETE";
  path: string;
  body?: string;
  /** The entities that the request is about, so that an error can name the one that GMS refused. */
  urns?: readonly string[];
  /** What to grant if GMS forbids the request. */
  privilege?: string;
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

const EXPLANATIONS: Record<Exclude<RefusalReason, "forbidden">, string> = {
  conflict: "someone else wrote it first",
  invalid: "it found the request invalid, and its log says why",
  failed: "it failed, and its log says why",
};

/**
 * HTTP to GMS, with credentials, timeouts, and retries that honour Retry-After. It throws an `UnavailableError` where
 * waiting may help, and a `GmsError` where GMS refused this one request.
 */
export class Transport {
  readonly server: string;
  readonly #actorHeader: string | undefined;
  readonly #timeoutMs: number;
  readonly #headers: Record<string, string>;
  readonly #dispatcher: Dispatcher;

  constructor({ datahub, proxy }: Pick<Config, "datahub" | "proxy">) {
    this.server = datahub.server.replace(/\/+$/, "");
    this.#actorHeader = datahub.actor_header;
    this.#timeoutMs = datahub.timeout;
    // The header says "Basic", but GMS expects the system credentials without base64.
    const system = datahub.system_client_secret && `Basic ${datahub.system_client_id}:${datahub.system_client_secret}`;
    const authorization = datahub.token ? `Bearer ${datahub.token}` : system;
    this.#headers = {
      accept: "application/json",
      "content-type": "application/json",
      "x-restli-protocol-version": "2.0.0",
      // With authentication off, GMS gives a caller the privileges of the user named here, or all of them if none is.
      ...(this.#actorHeader && { "x-datahub-actor": this.#actorHeader }),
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
        signal: signal ?? currentSignal.getStore(),
      });
      return { status: answer.statusCode, text: await answer.body.text() };
    } catch (error) {
      const timedOut = error instanceof errors.HeadersTimeoutError || error instanceof errors.BodyTimeoutError;
      throw new (timedOut ? TimedOutError : UnavailableError)(
        `cannot reach GMS at ${this.server} (${messageOf(error).replace(/\s+/g, " ").trim()})`,
        { remedy: "check that it is up, and datahub.server" },
      );
    }
  }

  /** What an operator can do about a privilege that Vigil lacks. */
  remedyFor(privilege: string): string {
    const grant = `grant ${privilege}, as deploy/datahub-policy.json does`;
    if (!this.#actorHeader) return grant;
    return `${grant}. If GMS has authentication off, grant it to ${this.#actorHeader}, or remove datahub.actor`;
  }

  #refusal({ path, urns = [], privilege = "VIEW_ENTITY_PAGE" }: Call, status: number, body: string): GmsError {
    const [reason, urn] = [reasonFor(status, body), refusedUrn(body, urns)];
    const problem = `GMS answered ${status} to ${path.split(/\/urn|\?/)[0]}${urn ? ` for ${urn}` : ""}`;
    if (reason === "forbidden") return new GmsError(status, problem, reason, this.remedyFor(privilege));
    const message = `${problem}: ${EXPLANATIONS[reason]}`;
    return reason === "conflict" ? new ConflictError(status, message) : new GmsError(status, message, reason);
  }

  async text(call: Call): Promise<string> {
    const { status, text } = await this.#exchange(call).finally(pauseIfAsked);
    if (status < 300 && !/^\s*</.test(text)) return text;
    if (status === 401) {
      throw new UnavailableError(`GMS at ${this.server} refused the credentials (401)`, {
        remedy: "set datahub.token to a valid access token",
      });
    }
    if (status < 400 || status === 404) {
      throw new UnavailableError(`${this.server} does not answer as GMS does (${status})`, {
        remedy: "set datahub.server to GMS (often port 8080), not the frontend (9002)",
      });
    }
    if (status === 429) throw new UnavailableError(`GMS at ${this.server} is too busy (429)`);
    const refusal = this.#refusal(call, status, text);
    if (status === 504) throw new TimedOutError(refusal.message);
    // A 500 means either an outage or one request that GMS cannot serve, and only the first is worth waiting out.
    const outage = status > 500 || (status === 500 && (await this.#exchange(CANARY)).status >= 429);
    throw outage ? new UnavailableError(refusal.message) : refusal;
  }

  async json<Answer>(call: Call): Promise<Answer> {
    const text = await this.text(call);
    try {
      return JSON.parse(text) as Answer;
    } catch {
      // The parser's own message would quote the answer.
      throw new UnavailableError(`GMS at ${this.server} gave an answer that is not JSON`, {
        remedy: "check datahub.server",
      });
    }
  }

  async checkCredentials(): Promise<void> {
    // The frontend forwards reads to GMS but not writes, so it would be mistaken for GMS until the first write.
    const { text } = await this.#exchange({ method: "GET", path: "/config" });
    if (/"application"\s*:\s*"datahub-frontend"/.test(text)) {
      throw new InputError(`${this.server} is DataHub's frontend, not GMS`, {
        remedy: `set datahub.server to GMS (often port 8080), or to ${this.server}/api/gms`,
      });
    }
    await this.text(CANARY);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
