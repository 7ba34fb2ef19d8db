import { signal } from "@preact/signals";
import { keepPreviousData, QueryClient, type UseQueryResult, useQuery } from "@tanstack/preact-query";
import type { Answer, Operation, Question } from "../src/api/endpoints.ts";

const POLL_MS = 3000;
/** Longer than the daemon waits for its own ledger, so that its report of an outage arrives first. */
const READ_TIMEOUT_MS = 15_000;

/** The daemon did not answer, as opposed to answering with a refusal. */
export class UnreachableError extends Error {}

/** The browser has no token, or one that Vigil no longer takes. */
export class SignedOutError extends Error {}

/** The daemon said why it would not do something. */
export class RefusedError extends Error {
  /** The URNs that an ambiguous name fits. */
  readonly candidates: string[];

  constructor(message: string, candidates: string[] = []) {
    super(message);
    this.candidates = candidates;
  }
}

/** With any path that a proxy serves Vigil under, and without any credentials in the address, which fetch refuses. */
export const DAEMON_URL = new URL(".", location.origin + location.pathname).href.slice(0, -1);

export const queries = new QueryClient({
  defaultOptions: {
    // Polling stops while the page is hidden. A daemon on loopback is there even when the browser thinks it is offline.
    // No answer is kept for a later visit, where it could show for a moment a claim that has since been withdrawn.
    queries: { retry: false, networkMode: "always", gcTime: 0 },
    mutations: { networkMode: "always" },
  },
});

/** The last answer about the daemon itself, which the shell keeps fresh. */
export const daemon = signal<Answer<"status"> | undefined>(undefined);

export async function call<Name extends Operation>(
  name: Name,
  input: Question<Name>,
  abort?: AbortSignal,
): Promise<Answer<Name>> {
  const { method, path } = ROUTES[name];
  const url = new URL(DAEMON_URL + path);
  const payload = JSON.stringify(input);
  if (method === "GET") url.search = new URLSearchParams(JSON.parse(payload)).toString();
  const response = await fetch(url, {
    method,
    // The daemon answers this header without the challenge that would make the browser prompt at every poll.
    headers: { "content-type": "application/json", "x-requested-with": "vigil-page" },
    body: method === "GET" ? undefined : payload,
    cache: "no-store",
    signal: abort,
  }).catch(() => undefined);
  if (response?.status === 401) throw new SignedOutError("you are not signed in");
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body) return body;
  if (typeof body?.error === "string") throw new RefusedError(body.error, body.candidates);
  throw new UnreachableError("Vigil is not answering");
}

/** A page that is opened in a background tab asks nothing until it is looked at. */
async function visible(): Promise<void> {
  if (document.visibilityState !== "hidden") return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** An operation's answer, kept up to date. When the input changes, the last answer stays until the next arrives. */
export function useAnswer<Name extends Operation>(
  name: Name,
  input: Question<Name>,
  pollMs = POLL_MS,
): UseQueryResult<Answer<Name>> {
  return useQuery<Answer<Name>>({
    queryKey: [name, input],
    queryFn: async ({ signal: cancelled }) => {
      await visible();
      return call(name, input, AbortSignal.any([cancelled, AbortSignal.timeout(READ_TIMEOUT_MS)]));
    },
    refetchInterval: pollMs,
    placeholderData: keepPreviousData,
  });
}
