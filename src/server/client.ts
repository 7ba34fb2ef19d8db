import { type Dispatcher, request } from "undici";
import { type Call, ENDPOINTS } from "../api/endpoints.ts";
import { JSON_LINES, MAX_IMPORT_BYTES, TRANSFERS, type Transfers } from "../api/transfers.ts";
import { AmbiguousError, InputError, messageOf, UnavailableError } from "../base/errors.ts";

type Body = Dispatcher.ResponseData["body"];
type RequestOptions = { method: "GET" | "POST"; query?: Record<string, unknown>; body?: string; type?: string };

/** The body of a successful answer. Any other is thrown as the error that the daemon gave. */
async function send(url: string, token: string | undefined, path: string, given: RequestOptions): Promise<Body> {
  const base = url.replace(/\/+$/, "");
  const { type = "application/json", ...options } = given;
  const headers = { "content-type": type, ...(token && { authorization: `Bearer ${token}` }) };
  // Checking every memory takes as long as it takes, so there is no timeout.
  const answer = await request(base + path, { headers, headersTimeout: 0, ...options }).catch((error: unknown) => {
    throw new UnavailableError(
      `the daemon is not running at ${base} (${messageOf(error)}): start it with "vigil run", or give its address with --url`,
    );
  });
  if (answer.statusCode < 300 && /json/.test(String(answer.headers["content-type"]))) return answer.body;
  const failure = (await answer.body.json().catch(() => undefined)) as
    | { error?: string; candidates?: string[] }
    | undefined;
  const cause = failure?.error ?? `${base} answered ${answer.statusCode}, and not as Vigil does`;
  if (failure?.candidates) throw new AmbiguousError(cause, failure.candidates);
  throw answer.statusCode < 500 ? new InputError(cause) : new UnavailableError(cause);
}

const asQuery = (input: unknown): RequestOptions["query"] => JSON.parse(JSON.stringify(input));

/** Calls a running daemon over HTTP. */
export function daemonClient(url: string, token: string | undefined): Call {
  return async (name, input) => {
    const { method, path } = ENDPOINTS[name];
    const given = method === "GET" ? { query: asQuery(input) } : { body: JSON.stringify(input) };
    return (await send(url, token, path, { method, ...given })).json() as never;
  };
}

/** Exports from and imports to a running daemon. */
export function transferClient(url: string, token: string | undefined): Transfers {
  return {
    exportMemories: (filters) => send(url, token, TRANSFERS.export.path, { method: "GET", query: asQuery(filters) }),
    async importMemories(body) {
      // The daemon would close the connection part-way, which reads as its being down.
      if (Buffer.byteLength(body) > MAX_IMPORT_BYTES)
        throw new InputError(
          `an import takes at most ${MAX_IMPORT_BYTES / 2 ** 20} MiB: export in parts, with filters`,
        );
      return (
        await send(url, token, TRANSFERS.import.path, { method: "POST", body, type: JSON_LINES })
      ).json() as never;
    },
  };
}
