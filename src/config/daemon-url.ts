import type { Config } from "./schema.ts";

/** Where a daemon with these settings can be reached from its own machine. */
export function localUrl({ host, port }: Config["http"]): string {
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

/** Where people and the CLI reach it. */
export function daemonUrl(http: Config["http"]): string {
  return http.public_url ?? localUrl(http);
}
