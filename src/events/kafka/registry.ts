import type { Agent } from "node:http";
import { SchemaRegistry } from "@kafkajs/confluent-schema-registry";
import type { Type } from "avsc";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { InputError, messageOf, NotFoundError, UnavailableError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import { type KafkaConfig, settingsOf } from "./client.ts";

/** Listing subjects is the only call that needs no subject or id, and the client has no public method for it. */
type Subjects = { api: { Subject: { all(): Promise<{ data(): unknown }> } } };

const TIMEOUT_MS = 10_000;

function agentFor(url: URL, proxy: KafkaConfig["proxy"]): Agent | undefined {
  const bypasses = (entry: string): boolean =>
    entry === "*" || [url.hostname, url.host].some((host) => `.${host}`.endsWith(entry.replace(/^\*?\.?/, ".")));
  if (!proxy || proxy.bypass.some((entry) => bypasses(entry.toLowerCase()))) return undefined;
  return url.protocol === "https:" ? new HttpsProxyAgent(proxy.url) : new HttpProxyAgent(proxy.url);
}

function statusOf(error: unknown): number | undefined {
  return (error as { status?: number }).status;
}

export class Registry {
  /** Without any credentials, so that it can be shown. */
  readonly url: string;
  readonly #client: SchemaRegistry;

  constructor(config: KafkaConfig) {
    const { url, username, password = "" } = settingsOf(config).schema_registry;
    const host = url ?? `${config.datahub.server.replace(/\/+$/, "")}/schema-registry/api/`;
    const address = new URL(host);
    this.url = address.origin + address.pathname;
    this.#client = new SchemaRegistry({
      host,
      auth: username ? { username, password } : undefined,
      agent: agentFor(address, config.proxy),
      retry: { retries: 0 },
      middlewares: [() => ({ prepareRequest: async (next) => (await next()).enhance({ timeout: TIMEOUT_MS }) })],
    });
  }

  #explain(error: unknown): Error {
    const status = statusOf(error);
    if (status === 401 || status === 403) {
      return new InputError(`the schema registry at ${this.url} refused Vigil (${status})`, {
        remedy: "check kafka.schema_registry.username and password, and the url's path",
      });
    }
    // The client reports a failed connection as status 400, with the cause in its message.
    const cause = status === 400 ? messageOf(error).replace(/^.*?status 400:? ?/, "") : `status ${status}`;
    return new UnavailableError(
      `cannot reach the schema registry at ${this.url}: ${clip(cause.split("\n")[0] ?? "", 200, "") || "no connection"}`,
    );
  }

  /** Throws one line with the cause unless a registry answers at this address. */
  async check(): Promise<void> {
    const answer = await (this.#client as unknown as Subjects).api.Subject.all().catch((error) => {
      if ((statusOf(error) ?? 0) >= 400 && statusOf(error) !== 404) throw this.#explain(error);
    });
    if (Array.isArray(answer?.data())) return;
    throw new InputError(`no schema registry answers at ${this.url}`, {
      remedy:
        "set kafka.schema_registry.url with its whole path, such as http://datahub-gms:8080/schema-registry/api/. AWS Glue's registry is not supported",
    });
  }

  /** Throws a NotFoundError if the schema does not exist or is not Avro. Any other error is an outage, worth retrying. */
  async schema(id: number): Promise<Type> {
    try {
      return (await this.#client.getSchema(id)) as unknown as Type;
    } catch (error) {
      const status = statusOf(error);
      if (status !== undefined && status !== 404) throw this.#explain(error);
      // A proxy whose registry is down may answer 404 too, or with a web page. So check that a registry answered.
      await this.check();
      throw new NotFoundError(status ? `the registry has no schema with id ${id}` : `schema ${id} is not valid Avro`);
    }
  }
}

/** Resolves to the registry's address, or throws one line with the cause. */
export async function checkRegistry(config: KafkaConfig): Promise<string> {
  const registry = new Registry(config);
  await registry.check();
  return registry.url;
}
