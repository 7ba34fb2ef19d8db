import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { round } from "es-toolkit";
import { CLEAN_ENV, scratchFolder, VIGIL, vigil } from "../../test/support/vigil.ts";
import { type Spread, spread } from "./timing.ts";

export type Timing = [name: string, runs: number, work: (run: number) => Promise<unknown>];

const cwd = scratchFolder();

export const bareNode = (): Promise<unknown> =>
  promisify(execFile)(process.execPath, ["-e", ""], { cwd, env: CLEAN_ENV });

/** Runs a command that must succeed, because one that fails would be quick for the wrong reason. */
export async function command(args: string[], env: Record<string, string> = {}): Promise<void> {
  const { code, stdout, stderr } = await vigil(args, { cwd, env });
  if (code !== 0) throw new Error(`vigil ${args.join(" ")} exited with ${code}: ${stderr || stdout}`);
}

/** Starts `vigil mcp`, and waits for its answer to a client's greeting. */
export async function mcpOnStdio(flags: string[]): Promise<Client> {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [VIGIL, "mcp", ...flags] }));
  return client;
}

/** Prints each timing in milliseconds, and its median against that of the first, which is their floor. */
export async function printAgainstFloor(timings: Timing[]): Promise<void> {
  const rows: Record<string, Spread & { "against the floor": number }> = {};
  let floor: number | undefined;
  for (const [name, runs, work] of timings) {
    const times = await spread(runs, work);
    floor ??= times.p50;
    rows[name] = { ...times, "against the floor": round(times.p50 / floor, 1) };
  }
  console.table(rows);
}
