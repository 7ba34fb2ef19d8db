import { unescape as decode } from "node:querystring";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import pTimeout from "p-timeout";
import { InputError, messageOf, UnavailableError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";

type Settings = NonNullable<Config["redis"]>;

const SENTINEL_PORT = 26_379;
/** The clients wait out an outage for ever, as the queues need. Start-up and `vigil doctor` give up after this long. */
const ANSWER_MS = 10_000;

const inTime = <Answer>(asked: Promise<Answer>, fault: string, milliseconds = ANSWER_MS): Promise<Answer> =>
  pTimeout(asked, { milliseconds, message: `${fault} in ${milliseconds / 1000} s` });

const backoff = (times: number): number => Math.min(times * 100, 2000);

/** The fields of a server's answer to INFO. Hosted services disable CONFIG, but not this. */
export async function infoOf(server: Redis): Promise<Record<string, string | undefined>> {
  const lines = (await inTime(server.info(), "no answer")).matchAll(/^(\w+):(\S+)/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, value]));
}

/** Each shard's INFO. They are listed by slot, because the client forgets a node whose connection has failed. */
export function shardInfosOf(cluster: Cluster): Promise<Record<string, string | undefined>[]> {
  const nodes = new Map(cluster.nodes().map((node) => [`${node.options.host}:${node.options.port}`, node]));
  const primaries = new Set(cluster.slots.flatMap(([primary]) => primary ?? []));
  return Promise.all(
    [...primaries].map((address) => {
      const node = nodes.get(address);
      return (node ? infoOf(node) : Promise.reject(new Error("not connected"))).catch((error: unknown) => {
        throw new UnavailableError(`cannot ask the cluster's shard at ${address}: ${messageOf(error)}`);
      });
    }),
  );
}

export function addressOf({ url, sentinels }: Settings): string {
  return sentinels ? `${new URL(url).hostname} through the sentinels at ${sentinels.join(", ")}` : new URL(url).host;
}

async function connected<Client extends Redis | Cluster>(client: Client, settings: Settings): Promise<Client> {
  let cause: unknown;
  client.on("error", (error: unknown) => {
    cause = error;
  });
  // A cluster's client asks a random node whether the cluster is up. If that one is down or says no, the client connects
  // again by itself, and the promise of its first attempt never settles.
  const ready = new Promise((resolve) => client.once("ready", resolve));
  const fault = client instanceof Cluster ? "the cluster was not up" : "not ready";
  // Sentinels are tried in turn, and any of them may be silent.
  const limitMs = ANSWER_MS * (1 + (settings.sentinels?.length ?? 0));
  await inTime(Promise.race([client.connect(), ready]), fault, limitMs).catch((error: unknown) => {
    client.disconnect();
    throw new UnavailableError(`cannot reach Redis at ${addressOf(settings)}: ${messageOf(cause ?? error)}`);
  });
  return client;
}

function sentinelOptions({ url, sentinels, sentinel_password }: Settings, hasConnected: () => boolean): RedisOptions {
  if (!sentinels) return {};
  const { hostname, protocol } = new URL(url);
  return {
    name: decode(hostname),
    sentinels: sentinels.map((address) => {
      const { hostname, port } = new URL(`redis://${address}`);
      return { host: hostname.replace(/^\[|]$/g, ""), port: Number(port || SENTINEL_PORT) };
    }),
    sentinelPassword: sentinel_password,
    sentinelCommandTimeout: 5000,
    // A wrong address fails the start, as it does without sentinels. A later outage is waited out.
    sentinelRetryStrategy: (times) => (hasConnected() ? backoff(times) : null),
    // A primary that is cut off closes no connections, so the sentinels' announcement is the only sign of a failover.
    failoverDetector: true,
    ...(protocol === "rediss:" && { enableTLSForSentinelMode: true, sentinelTLS: {} }),
  };
}

/** Connects to one server, to the primary that sentinels name, or to the whole cluster of which the URL is a node. */
export async function connectRedis(settings: Settings): Promise<Redis | Cluster> {
  let hasConnected = false;
  const server = new Redis(settings.url, {
    maxRetriesPerRequest: null,
    lazyConnect: true,
    retryStrategy: backoff,
    // A primary that has been demoted keeps its connections, and refuses their writes.
    reconnectOnError: ({ message }) => message.includes("READONLY"),
    ...sentinelOptions(settings, () => hasConnected),
  });
  await connected(server, settings);
  hasConnected = true;
  // A user who may not run INFO is taken to be on a single server.
  const info = await infoOf(server).catch(() => ({}) as Record<string, undefined>);
  if (info.cluster_enabled !== "1" && info.redis_mode !== "sentinel") return server;
  server.disconnect();
  if (info.redis_mode === "sentinel") {
    throw new InputError(`${addressOf(settings)} is a sentinel`, {
      remedy: "set redis.sentinels to it, and redis.url to redis://<the primary's name>",
    });
  }
  const { host, port, username, password, tls } = server.options;
  const cluster = new Cluster([{ host, port }], {
    lazyConnect: true,
    clusterRetryStrategy: backoff,
    // The certificates of hosted clusters are for their names, so those must not be replaced by addresses.
    dnsLookup: (address, done) => done(null, address),
    redisOptions: { username, password, tls, maxRetriesPerRequest: null },
  });
  return connected(cluster, settings);
}
