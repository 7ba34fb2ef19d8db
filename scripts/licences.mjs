import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { uniq } from "es-toolkit";

export const LICENCE_BANNER =
  "/* The licences of the libraries in this file are in LICENSES.txt, beside it in the package. */";

const PACKAGE = /.*node_modules\/((@[^/]+\/)?[^/]+)/;

/** The package that a file is in, and those that its publisher bundled into it, as the MCP SDK does with Ajv. */
function packagesIn(path) {
  const own = PACKAGE.exec(path)?.[0];
  if (!own) return [];
  const regions = readFileSync(path, "utf8").match(/^\/\/#region .*node_modules\/.*/gm) ?? [];
  return [own, ...regions.map((line) => `node_modules/${PACKAGE.exec(line)[1]}`)];
}

/** Writes LICENSES.txt in a bundle's folder, for every package that esbuild read. */
export function writeLicences(metafile, outdir) {
  const packages = uniq(Object.keys(metafile.inputs).flatMap(packagesIn));
  const licences = packages.sort().map((folder) => {
    const files = readdirSync(folder).filter((name) => /^(licen[cs]e|notice)/i.test(name));
    if (files.length === 0) throw new Error(`${folder} has no licence file, so it cannot be bundled`);
    const texts = files.map((name) => readFileSync(join(folder, name), "utf8"));
    return `== ${PACKAGE.exec(folder)[1]}\n\n${texts.join("\n")}`;
  });
  writeFileSync(join(outdir, "LICENSES.txt"), licences.join("\n"));
}
