import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";

/** A connection pool for outgoing HTTP, through the configured proxy if there is one. */
export function openDispatcher(
  proxy: { url: string; bypass: string[] } | undefined,
  options: Agent.Options = {},
): Dispatcher {
  if (!proxy) return new Agent(options);
  return new EnvHttpProxyAgent({
    ...options,
    httpProxy: proxy.url,
    httpsProxy: proxy.url,
    noProxy: proxy.bypass.join(","),
  });
}
