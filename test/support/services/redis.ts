import { execFile } from "node:child_process";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { Redis } from "ioredis";
import { eventually } from "../vigil.ts";
import { available, findProgram } from "./prerequisites.ts";
import { type Server, startServer } from "./server.ts";

export interface RedisServer extends Server {
  url: string;
}

export function hasRedis(): boolean {
  return available(findProgram("redis-server"), "Redis", "install redis-server");
}

/** Its data survives a restart unless `persistent` is false. */
export async function startRedis({ persistent = true, args = [] as string[] } = {}): Promise<RedisServer> {
  const port = await getPort({ host: "127.0.0.1" });
  const dir = await mkdtemp(join(tmpdir(), "vigil-redis-"));
  const settings = { port, bind: "127.0.0.1", save: "", appendonly: persistent ? "yes" : "no" };
  const command = ["redis-server", ...Object.entries(settings).flatMap(([key, value]) => [`--${key}`, `${value}`])];
  const server = await startServer({
    command: [...command, ...args],
    dir,
    ready: /Ready to accept connections/,
    kill: "SIGKILL",
  });
  return { ...server, url: `redis://127.0.0.1:${port}` };
}

/** Sends one command to one server. */
export async function redisCall(url: string, name: string, ...args: string[]): Promise<unknown> {
  const redis = new Redis(url, { retryStrategy: () => null }).on("error", () => {});
  return redis.call(name, ...args).finally(() => redis.disconnect());
}

const stopAll = (servers: Server[]) => async () => void (await Promise.all(servers.map((server) => server.stop())));

/** Three shards that share a password. `url` is one of them. */
export async function startRedisCluster() {
  const start = async () => {
    const bus = String(await getPort({ host: "127.0.0.1" }));
    return startRedis({ args: ["--cluster-enabled", "yes", "--cluster-port", bus, "--requirepass", "s3cret"] });
  };
  const nodes = [await start(), await start(), await start()];
  const urls = nodes.map(({ url }) => url.replace("//", "//:s3cret@"));
  const hosts = nodes.map(({ url }) => new URL(url).host);
  const create = ["-a", "s3cret", "--cluster", "create", ...hosts, "--cluster-yes"];
  // It waits for ever for nodes that cannot meet.
  await promisify(execFile)("redis-cli", create, { timeout: 30_000 });
  for (const url of urls)
    await eventually(async () => /state:ok/.test(String(await redisCall(url, "cluster", "info"))));
  return { nodes, urls, settings: { url: urls[0] }, stop: stopAll(nodes) };
}

/** A primary, a replica, and one sentinel with a password of its own. */
export async function startRedisSentinel() {
  const primary = await startRedis({ args: ["--repl-diskless-sync-delay", "0"] });
  const { hostname, port: primaryPort } = new URL(primary.url);
  const replica = await startRedis({ args: ["--replicaof", hostname, primaryPort] });
  await eventually(async () => /state=online/.test(String(await redisCall(primary.url, "info", "replication"))));
  const [port, dir] = [await getPort({ host: "127.0.0.1" }), await mkdtemp(join(tmpdir(), "vigil-sentinel-"))];
  const lines = [
    `port ${port}\nbind 127.0.0.1\nrequirepass s3cret`,
    `sentinel monitor Queues ${hostname} ${primaryPort} 1`,
    "sentinel down-after-milliseconds Queues 2000\nsentinel failover-timeout Queues 5000",
  ];
  await writeFile(join(dir, "sentinel.conf"), lines.join("\n"));
  const command = ["redis-server", join(dir, "sentinel.conf"), "--sentinel"];
  const sentinel = await startServer({ command, dir, ready: /\+monitor/, kill: "SIGKILL" });
  const settings = { url: "redis://Queues", sentinels: [`127.0.0.1:${port}`], sentinel_password: "s3cret" };
  return { primary, replica, sentinel, settings, stop: stopAll([primary, replica, sentinel]) };
}
