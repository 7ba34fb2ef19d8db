// The Python environment that reads the data files and parses SQL as DataHub's dbt connector does.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { once } from "es-toolkit";
import { CACHE_DIR } from "../../test/support/services/prerequisites.ts";

export const ACCURACY_CACHE = join(CACHE_DIR, "accuracy");
export const PIP_FLAGS = ["--quiet", "--disable-pip-version-check", "--only-binary", ":all:"];

const run = promisify(execFile);
export const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

const installPython = once(async (): Promise<string> => {
  const folder = join(ACCURACY_CACHE, "python");
  const [python, installed] = [join(folder, "bin/python"), join(folder, "installed.txt")];
  const wanted = beside("requirements.txt");
  if (existsSync(installed) && (await readFile(installed)).equals(await readFile(wanted))) return python;
  await run("python3", ["-m", "venv", folder]);
  await run(python, ["-m", "pip", "install", ...PIP_FLAGS, "-r", wanted]);
  await copyFile(wanted, installed);
  return python;
});

/** Runs Python, installing the environment on first use, and returns what it printed. */
export async function runPython(args: string[], input = ""): Promise<string> {
  const running = run(await installPython(), args, { maxBuffer: 2 ** 28 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}
