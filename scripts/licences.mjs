import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { uniq } from "es-toolkit";

export const LICENCE_BANNER =
  "/* The licences of the libraries in this file are in LICENSES.txt, beside it in the package. */";

/** Writes LICENSES.txt in a bundle's folder, for every package that esbuild read. */
export function writeLicences(metafile, outdir) {
  const packages = uniq(
    Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const licences = packages.sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence file, so it cannot be bundled`);
    return `== ${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(folder, file), "utf8")}`;
  });
  writeFileSync(join(outdir, "LICENSES.txt"), licences.join("\n"));
}
