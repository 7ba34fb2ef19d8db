// Runs the built `vigil` command against a warehouse and a sandbox that is loaded with a catalog.
import { execFile } from "node:child_process";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { startServer } from "../../test/support/services/server.ts";
import { CLEAN_ENV, VIGIL } from "../../test/support/vigil.ts";
import { modelUrn, type Proposal } from "./aspects.ts";
import type { Warehouse } from "./warehouse.ts";

const COMMAND_TIMEOUT_MS = 30 * 60_000;

export interface Diagnosis {
  verdict: string;
  summary: string;
  culprit?: { urn: string } | null;
  otherFaults?: { urn: string }[];
}

export interface ReplayedDay {
  date: string;
  guard: "pass" | "fail" | "error";
  tableUrn?: string | null;
  failureClass?: string | null;
}

export interface Vigil {
  /** The path of the configuration file, which has no table rules. */
  config: string;
  /** The sandbox's URL. */
  server: string;
  diagnose(model: string, day: string): Promise<Diagnosis>;
  replay(model: string, from: string, to: string): Promise<{ days: ReplayedDay[] }>;
}

export async function withVigil<T>(
  warehouse: Warehouse,
  catalog: Proposal[],
  use: (vigil: Vigil) => Promise<T>,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), "vigil-accuracy-"));
  const [config, metadata] = [join(dir, "vigil.json"), join(dir, "catalog.json")];
  const [port, daemonPort] = [await getPort({ host: "127.0.0.1" }), await getPort({ host: "127.0.0.1" })];
  const server = `http://127.0.0.1:${port}`;
  const connection = {
    platform: "postgres",
    url: warehouse.url,
    time_zone: warehouse.project.timeZone,
    timeout: "10m",
  };
  await writeFile(metadata, JSON.stringify(catalog));
  // The daemon's port is a free one, so that no command can reach a daemon that happens to be running.
  await writeFile(
    config,
    JSON.stringify({ datahub: { server }, http: { port: daemonPort }, warehouses: [connection] }),
  );

  async function run(...args: string[]) {
    const options = { cwd: dir, env: CLEAN_ENV, timeout: COMMAND_TIMEOUT_MS, maxBuffer: 2 ** 28 };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [VIGIL, ...args, "--config", config, "--json"],
      options,
    );
    return JSON.parse(stdout);
  }

  const command = [process.execPath, VIGIL, "sandbox", "--port", String(port), "--load", metadata];
  const sandbox = await startServer({ command, dir, ready: /aspects loaded/, kill: "SIGKILL" });
  try {
    return await use({
      config,
      server,
      diagnose: (model, day) => run("diagnose", modelUrn(model), "--as-of", day),
      replay: (model, from, to) => run("replay", modelUrn(model), "--from", from, "--to", to),
    });
  } finally {
    await sandbox.stop();
  }
}
