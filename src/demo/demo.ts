import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { request } from "undici";
import { codeOf, InputError, UnavailableError } from "../base/errors.ts";
import { parseConfig } from "../config/load.ts";
import { startDaemon } from "../daemon/daemon.ts";
import { startSandbox } from "../sandbox/server.ts";
import { daemonClient } from "../server/client.ts";
import { type DemoEnvironment, settingsFor } from "./environment.ts";
import type { MetricPoint } from "./pipeline.ts";
import { openSqlite } from "./warehouse.ts";

export interface Demo extends DemoEnvironment {
  /** The daemon's page and API. */
  url: string;
  stop(): Promise<void>;
}

/** Opens a port and closes it again. Given 0, it finds a free one. */
async function freePort(wanted: number): Promise<number> {
  const server = createServer().listen(wanted, "127.0.0.1");
  await once(server, "listening").catch((error: unknown) => {
    const cause = codeOf(error) === "EADDRINUSE" ? "is in use" : `cannot be opened (${codeOf(error)})`;
    throw new InputError(`port ${wanted} ${cause}`, { remedy: "give another --port, or 0 for a free one" });
  });
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function post(url: string, points: MetricPoint[]): Promise<void> {
  const headers = { "content-type": "application/json" };
  for (const point of points) {
    const { statusCode, body } = await request(url, { method: "POST", headers, body: JSON.stringify(point) });
    const answer = await body.text();
    if (statusCode !== 202) throw new UnavailableError(`the daemon refused a metric point: ${answer}`);
  }
}

/** A sandbox, a SQLite warehouse and the embedded daemon, all in an empty folder. No setting comes from outside. */
export async function startDemo(folder: string, port = 0): Promise<Demo> {
  const [gms, warehouse] = await Promise.all([startSandbox(), openSqlite(join(folder, "taxi.db"))]);
  const settings = { ...settingsFor(gms, warehouse), http: { port: await freePort(port) }, log_level: "error" };
  const { url, stop } = await startDaemon(parseConfig(settings, folder));
  return {
    url,
    gms,
    warehouse,
    call: daemonClient(url, undefined),
    send: (points) => post(`${url}/api/metrics`, points),
    async stop() {
      await stop();
      await Promise.all([gms.close(), warehouse.close()]);
    },
  };
}
