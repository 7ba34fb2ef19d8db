// Downloads a project's data into the cache. The wheel is only read, never installed.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { DataFile, Project } from "./project.ts";
import { ACCURACY_CACHE, beside, PIP_FLAGS, runPython } from "./python.ts";

const sha256 = (content: string | Buffer): string => createHash("sha256").update(content).digest("hex");

async function fetchWheel(wheel: Project["wheel"]): Promise<string> {
  const path = join(ACCURACY_CACHE, `${wheel.name}-${wheel.version}-py3-none-any.whl`);
  if (!existsSync(path)) {
    const requirement = `${wheel.name}==${wheel.version}`;
    await runPython(["-m", "pip", "download", ...PIP_FLAGS, "--no-deps", "--dest", ACCURACY_CACHE, requirement]);
  }
  // Reading a pickle can run code, so the version alone is not enough of a pin.
  if (sha256(await readFile(path)) !== wheel.sha256) throw new Error(`${path} does not have the pinned checksum`);
  return path;
}

/** Returns the rows of a data file as a JSON array. */
export async function fetchRows(wheel: Project["wheel"], { path, sample = "" }: DataFile): Promise<string> {
  const cached = join(ACCURACY_CACHE, `${sha256([wheel.sha256, path, sample].join("\n")).slice(0, 16)}.json`);
  if (existsSync(cached)) return readFile(cached, "utf8");
  const rows = await runPython([beside("read_table.py"), await fetchWheel(wheel), path, sample]);
  const partial = `${cached}.${process.pid}`;
  await writeFile(partial, rows);
  await rename(partial, cached);
  return rows;
}
