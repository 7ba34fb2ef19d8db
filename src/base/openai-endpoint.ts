import { errors, request } from "undici";
import { UnavailableError } from "./errors.ts";
import { megabytes } from "./heap.ts";
import { openDispatcher } from "./network.ts";

/** An explanation has a few kilobytes, and a batch of the widest embeddings a few megabytes. */
const MAX_ANSWER_BYTES = { "/chat/completions": 2 ** 20, "/embeddings": 32 * 2 ** 20 };

/** One route of an OpenAI-compatible API. Its answers may quote the key or the request, so no error repeats any part of one. */
export interface OpenAiEndpoint {
  /** For people. It leaves out the query, which may hold a key. */
  address: string;
  /** Returns the answer's JSON, or undefined if it is not JSON. */
  post(json: object, signal: AbortSignal): Promise<unknown>;
  close(): Promise<void>;
}

/** The endpoint answered with a status other than 200. */
export class EndpointStatusError extends UnavailableError {
  readonly status: number;

  constructor(address: string, status: number) {
    super(`${address} answered ${status}`);
    this.status = status;
  }
}

/** `url` is the API's base address, or the route's own. */
export function openOpenAiEndpoint(
  route: keyof typeof MAX_ANSWER_BYTES,
  { url: base, api_key }: { url: string; api_key?: string },
  proxy: Parameters<typeof openDispatcher>[0],
): OpenAiEndpoint {
  const url = new URL(base);
  url.pathname = url.pathname.replace(new RegExp(`(${route})?/*$`), route);
  const address = url.origin + url.pathname;
  const dispatcher = openDispatcher(proxy, { maxResponseSize: MAX_ANSWER_BYTES[route] });
  const headers = { "content-type": "application/json", ...(api_key && { authorization: `Bearer ${api_key}` }) };
  const tooLong = (): Error =>
    new UnavailableError(`${address} answered with more than ${megabytes(MAX_ANSWER_BYTES[route])}`);
  return {
    address,
    async post(json, signal) {
      const sent = JSON.stringify(json);
      const { statusCode, body } = await request(url, { method: "POST", headers, body: sent, dispatcher, signal });
      if (statusCode === 200) {
        return body.json().catch((error: unknown) => {
          if (error instanceof errors.ResponseExceededMaxSizeError) throw tooLong();
          signal.throwIfAborted();
        });
      }
      await body.dump();
      throw new EndpointStatusError(address, statusCode);
    },
    close: () => dispatcher.destroy(),
  };
}
