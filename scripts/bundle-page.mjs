import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mapValues, uniq } from "es-toolkit";
import { build } from "esbuild";
import { ENDPOINTS } from "../dist/src/api/endpoints.js";

// Runs after tsc. It is JavaScript because starting a TypeScript loader would take longer than the bundling.

const OUT = "dist/web";

const { metafile } = await build({
  entryPoints: ["page.tsx", "index.html", "icon.svg"].map((name) => `web/${name}`),
  outdir: OUT,
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
  loader: { ".html": "copy", ".svg": "copy" },
  // The browser needs each operation's address, but not its schemas or the library behind them.
  define: { ROUTES: JSON.stringify(mapValues(ENDPOINTS, ({ method, path }) => ({ method, path }))) },
  legalComments: "none",
  banner: { js: "/* The licences of the libraries in this file are in LICENSES.txt, beside it in the package. */" },
});

const packages = uniq(
  Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const licences = packages.sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} has no licence file, so it cannot be bundled`);
  return `== ${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(folder, file), "utf8")}`;
});
writeFileSync(join(OUT, "LICENSES.txt"), licences.join("\n"));
