import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import getPort from "get-port";
import { daemonClient } from "../../src/server/client.ts";

// Runs the built `vigil` command. It does not need vitest, so that bench/ and the chaos run can use it too.

export const VIGIL = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

/** The environment without anything that would configure Vigil, except that it loads no model unless its settings ask. */
export const CLEAN_ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(VIGIL_|DATAHUB_|KAFKA_|SCHEMA_REGISTRY)/.test(name)),
  ),
  VIGIL_EMBEDDINGS_PROVIDER: "off",
};

const folders = [];
const children = new Set();
process.once("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

export function scratchFolder() {
  folders.push(mkdtempSync(join(process.env.TEST_SCRATCH_ROOT ?? tmpdir(), "vigil-test-")));
  return folders.at(-1);
}

/** Polls until `read` gives something truthy without throwing, and returns it. */
export async function eventually(read, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(25)) {
    try {
      const value = await read();
      if (value) return value;
      if (Date.now() > deadline) throw new Error(`never became true: ${read}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Runs a command to its end. */
export function vigil(args, { env = {}, cwd = scratchFolder() } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...CLEAN_ENV, ...env }, timeout: 120_000, maxBuffer: 2 ** 28 };
    execFile(process.execPath, [VIGIL, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** Starts `vigil run` with these settings, on a free port, and waits until it is ready. */
export async function spawnDaemon(
  settings,
  { args = [], nodeArgs = [], folder = scratchFolder(), command = VIGIL } = {},
) {
  const http = { port: await getPort({ host: "127.0.0.1" }), ...settings.http };
  const config = join(folder, `vigil-${http.port}.json`);
  writeFileSync(config, JSON.stringify({ ...settings, http }));
  const child = spawn(process.execPath, [...nodeArgs, command, "run", "--config", config, ...args], {
    env: CLEAN_ENV,
    cwd: folder,
  });
  children.add(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      output = (output + text).slice(-1_000_000);
    });
  }
  const exited = once(child, "close").then(([code]) => children.delete(child) && code);
  const url = `http://127.0.0.1:${http.port}`;
  await eventually(async () => !children.has(child) || (await fetch(`${url}/readyz`)).ok, 90_000).catch(() => {
    child.kill("SIGKILL");
    return exited;
  });
  if (!children.has(child)) throw new Error(`vigil run exited: ${output}`);
  const call = daemonClient(url, http.token);
  return {
    url,
    config,
    folder,
    child,
    call,
    output: () => output,
    /** Resolves with the exit code. */
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

/** Waits until a daemon has read every event and finished all the work that is due. */
export async function quiet(call, timeoutMs = 60_000) {
  let [calm, consumed] = [0, -1];
  await eventually(async () => {
    const { source, queues } = await call("status", {});
    const idle =
      source?.consumed === consumed && !source.lag && queues.every((queue) => queue.waiting + queue.active === 0);
    [calm, consumed] = [idle ? calm + 1 : 0, source?.consumed];
    return calm >= 8;
  }, timeoutMs);
}
