import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchFolder } from "../support/vigil.ts";

/** A folder with these files, and no packages. */
export function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A handler's source. Later fields replace the earlier. */
export const source = (name, fields = "") => `import { defineHandler } from "datahub-vigil";
export default defineHandler({ name: "${name}", on: { change: { entityTypes: ["dataset"] } }, run() {}, ${fields} });`;
