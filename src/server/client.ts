import { request } from "undici";
import { type Call, ENDPOINTS } from "../api/endpoints.ts";
import { InputError, messageOf, UnavailableError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";

/** Where a daemon with these settings can be reached from its own machine. */
export function localUrl({ host, port }: Config["http"]): string {
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

/** Calls a running daemon over HTTP. */
export function daemonClient(url: string, token: string | undefined): Call {
  const base = url.replace(/\/+$/, "");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  return async (name, input) => {
    const { method, path } = ENDPOINTS[name];
    const payload = JSON.stringify(input);
    // Checking every memory takes as long as it takes, so there is no timeout.
    const sending = method === "GET" ? { query: JSON.parse(payload) } : { body: payload };
    const answer = await request(base + path, { method, headers, headersTimeout: 0, ...sending }).catch(
      (error: unknown) => {
        throw new UnavailableError(
          `the daemon is not running at ${base} (${messageOf(error)}): start it with "vigil run", or give its address with --url`,
        );
      },
    );
    const body = await answer.body.json().catch(() => undefined);
    if (answer.statusCode < 300 && body) return body as never;
    const cause =
      (body as { error?: string } | undefined)?.error ?? `${base} answered ${answer.statusCode}, and not as Vigil does`;
    throw answer.statusCode < 500 ? new InputError(cause) : new UnavailableError(cause);
  };
}
