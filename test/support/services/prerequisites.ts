import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Downloads and virtual environments live outside the repository, shared by every checkout. */
export const CACHE_DIR = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "vigil");

export const SHARED_DIR = fileURLToPath(new URL("../../../../shared", import.meta.url));

const announced = new Set<string>();

/** For `describe.skipIf(!...)`. What is missing is announced once, and under CI=true is a failure. */
export function available(found: unknown, what: string, remedy: string): boolean {
  if (found) return true;
  if (process.env.CI === "true") throw new Error(`${what} is missing: ${remedy}`);
  return skipped(what, remedy);
}

function skipped(what: string, remedy: string): false {
  if (!announced.has(what)) process.stderr.write(`Skipping tests that need ${what}: ${remedy}\n`);
  announced.add(what);
  return false;
}

export function findProgram(name: string, otherFolders: string[] = []): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...otherFolders];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** The samples are not part of the repository and cannot be installed, so CI skips their tests too. */
export function hasShared(): boolean {
  return existsSync(SHARED_DIR) || skipped("DataHub's samples", "put them in ../shared");
}
