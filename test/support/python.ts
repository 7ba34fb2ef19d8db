import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { available, CACHE_DIR } from "./services/prerequisites.ts";

/** An interpreter with the packages of test/requirements.txt. */
export const PYTHON = process.env.VIGIL_TEST_PYTHON || join(CACHE_DIR, "python/bin/python");

/** DataHub's own MCP server. It needs another version of acryl-datahub, so it has its own environment. */
export const MCP_SERVER = process.env.VIGIL_TEST_MCP_SERVER || join(CACHE_DIR, "python-mcp/bin/mcp-server-datahub");

/** DataHub's CLI with its Postgres and dbt connectors. They need another version of sqlglot, so they too have their own. */
export const DATAHUB_CLI = process.env.VIGIL_TEST_DATAHUB_CLI || join(CACHE_DIR, "python-ingest/bin/datahub");

/** The environment for anything that imports DataHub's Python packages, which otherwise report usage. */
export const PYTHON_ENV = { ...process.env, DATAHUB_TELEMETRY_ENABLED: "false" };

/** Whether these top-level modules are installed, such as `hasPython("datahub", "sqlglot")`. */
export function hasPython(...modules: string[]): boolean {
  const check = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))";
  const found = spawnSync(PYTHON, ["-c", check, ...modules]).status === 0;
  return available(found, `Python with ${modules.join(", ")}`, "run .ci/python-environments, or set VIGIL_TEST_PYTHON");
}

export function hasMcpServer(): boolean {
  const remedy = "run .ci/python-environments, or set VIGIL_TEST_MCP_SERVER";
  return available(existsSync(MCP_SERVER), "DataHub's MCP server", remedy);
}

export function hasConnectors(): boolean {
  const remedy = "run .ci/python-environments, or set VIGIL_TEST_DATAHUB_CLI";
  return available(existsSync(DATAHUB_CLI), "DataHub's connectors", remedy);
}

/** Runs the interpreter and returns what it printed. A failure rejects with its stderr. */
export async function runPython(args: string[], input = ""): Promise<string> {
  const running = promisify(execFile)(PYTHON, args, { env: PYTHON_ENV, maxBuffer: 256 * 1024 * 1024 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}
