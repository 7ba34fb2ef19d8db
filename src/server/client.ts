import type { IncomingMessage, RequestOptions } from "node:http";
import { stringify } from "node:querystring";
import { json } from "node:stream/consumers";
import type { Call } from "../api/endpoints.ts";
import { JSON_LINES, MAX_IMPORT_BYTES, ROUTES, TRANSFER_PATHS } from "../api/routes.ts";
import type { Transfers } from "../api/transfers.ts";
import { AmbiguousError, codeOf, InputError, messageOf, UnavailableError } from "../base/errors.ts";

// This uses node:http, because loading undici or fetch takes longer than all the rest of a command.

interface Request {
  method: "GET" | "POST";
  query?: unknown;
  body?: string;
  type?: string;
}

interface Failure {
  error?: string;
  candidates?: string[];
}

const CONNECT_TIMEOUT_MS = 10_000;

async function exchange(url: URL, options: RequestOptions, body: string | undefined): Promise<IncomingMessage> {
  const { request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
  return new Promise((resolve, reject) => {
    const sent = request(url, { ...options, timeout: CONNECT_TIMEOUT_MS }, resolve).on("error", reject);
    // Checking every memory takes as long as it takes, so only connecting has a timeout.
    sent.on("timeout", () => sent.socket?.connecting && sent.destroy(new Error("connecting timed out")));
    sent.end(body);
  });
}

/** A successful answer. Any other is thrown as the error that the daemon gave. */
async function send(url: string, token: string | undefined, path: string, given: Request): Promise<IncomingMessage> {
  const base = url.replace(/\/+$/, "");
  const { method, query = {}, body, type = "application/json" } = given;
  const headers = { "content-type": type, ...(token && { authorization: `Bearer ${token}` }) };
  const search = stringify(JSON.parse(JSON.stringify(query)));
  const address = URL.parse(base + path + (search && `?${search}`));
  if (!address || !/^https?:$/.test(address.protocol))
    throw new InputError("the daemon's address must be a URL that starts with http:// or https://");
  const answer = await exchange(address, { method, headers }, body).catch((error: unknown) => {
    if (codeOf(error) === "EPROTO")
      throw new UnavailableError(`TLS to ${base} failed: unless the daemon is behind a TLS proxy, use http://`);
    throw new UnavailableError(
      `the daemon is not running at ${base} (${messageOf(error)}): start it with "vigil run", or give its address with --url`,
    );
  });
  const status = answer.statusCode as number;
  if (status < 300 && /json/.test(String(answer.headers["content-type"]))) return answer;
  const { error, candidates, ...others }: Failure = (await json(answer).catch(() => undefined)) ?? {};
  // GMS's errors have an `error` too, such as "Not Found", among other fields.
  const isVigils = typeof error === "string" && Object.keys(others).length === 0;
  const cause = isVigils ? error : `${base} answered ${status}, and not as Vigil does`;
  if (isVigils && candidates) throw new AmbiguousError(cause, candidates);
  throw status < 500 ? new InputError(cause) : new UnavailableError(cause);
}

/** Calls a running daemon over HTTP. */
export function daemonClient(url: string, token: string | undefined): Call {
  return async (name, input) => {
    const { method, path } = ROUTES[name];
    const given = method === "GET" ? { query: input } : { body: JSON.stringify(input) };
    return json(await send(url, token, path, { method, ...given })) as never;
  };
}

/** Exports from and imports to a running daemon. */
export function transferClient(url: string, token: string | undefined): Transfers {
  return {
    exportMemories: (filters) => send(url, token, TRANSFER_PATHS.export, { method: "GET", query: filters }),
    async importMemories(body) {
      // The daemon would close the connection part-way, which reads as its being down.
      if (Buffer.byteLength(body) > MAX_IMPORT_BYTES)
        throw new InputError(
          `an import takes at most ${MAX_IMPORT_BYTES / 2 ** 20} MiB: export in parts, with filters`,
        );
      return json(await send(url, token, TRANSFER_PATHS.import, { method: "POST", body, type: JSON_LINES })) as never;
    },
  };
}
