import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import { available, findProgram } from "./prerequisites.ts";
import { type Server, startServer } from "./server.ts";

export interface RedisServer extends Server {
  url: string;
}

export function hasRedis(): boolean {
  return available(findProgram("redis-server"), "Redis", "install redis-server");
}

/** Its data survives a restart unless `persistent` is false. */
export async function startRedis({ persistent = true } = {}): Promise<RedisServer> {
  const port = await getPort({ host: "127.0.0.1" });
  const dir = await mkdtemp(join(tmpdir(), "vigil-redis-"));
  const settings = { port, bind: "127.0.0.1", save: "", appendonly: persistent ? "yes" : "no" };
  const command = ["redis-server", ...Object.entries(settings).flatMap(([key, value]) => [`--${key}`, `${value}`])];
  const server = await startServer({ command, dir, ready: /Ready to accept connections/, kill: "SIGKILL" });
  return { ...server, url: `redis://127.0.0.1:${port}` };
}
