import { readFileSync, rmSync } from "node:fs";
import { posix, relative, resolve, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { LICENCE_BANNER, writeLicences } from "./licences.mjs";

// Bundles tsc's output for the `vigil` command, because Node spends most of a short command finding and reading small
// files. src/cli/main.ts chooses between the two bundles. Threads and child processes run tsc's output itself.

const OUT = "dist/cli";

/** Native libraries stay outside. So do those that open connections, so that `npm update` can patch them. */
const BUNDLED = [
  "@exodus/bytes",
  "@modelcontextprotocol/node",
  "@modelcontextprotocol/server",
  "bullmq",
  "cli-table3",
  "commander",
  "diff",
  "es-toolkit",
  "fastest-levenshtein",
  "fastify-type-provider-zod",
  "graphql",
  "graphql-request",
  "lru-cache",
  "luxon",
  "p-limit",
  "p-map",
  "p-timeout",
  "parse-duration",
  "yaml",
  "zod",
];

/** Modules of plain data that is slow to compute. The bundle holds their values instead of their code. */
const PRECOMPUTED = ["dist/src/api/routes.js", "dist/src/config/json-schema.js"];

/** esbuild turns a module's constants into variables, and this module's scan of every signature then takes 50% longer. */
const UNBUNDLED = /\/signatures\.js$/;

/** Libraries in CommonJS call this for Node's own modules. */
const REQUIRE = 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);';

const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const EXTERNAL = [
  ...Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !BUNDLED.includes(name)),
  // BullMQ's encoder uses this native library if it is installed.
  "msgpackr-extract",
];

const ownModules = {
  name: "own-modules",
  setup({ onLoad, onResolve }) {
    onResolve({ filter: UNBUNDLED }, ({ path, resolveDir }) => {
      const file = relative(OUT, resolve(resolveDir, path)).replaceAll(sep, "/");
      return file.startsWith("../src/") ? { path: file, external: true } : undefined;
    });
    onLoad({ filter: /\.js$/ }, async ({ path }) => {
      const file = relative(".", path).replaceAll(sep, "/");
      if (!file.startsWith("dist/")) return undefined;
      if (PRECOMPUTED.includes(file))
        return { loader: "json", contents: JSON.stringify({ ...(await import(pathToFileURL(path))) }) };
      // A module finds other files from where tsc put it, whichever chunk it ends up in.
      const url = `new URL(${JSON.stringify(posix.relative(OUT, file))}, import.meta.url).href`;
      return { contents: readFileSync(path, "utf8").replaceAll("import.meta.url", url) };
    });
  },
};

/** Zod's messages in other languages are half of its size, and esbuild cannot tell that they are unused. */
const englishOnly = {
  name: "english-only",
  setup({ onLoad }) {
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: 'export { default as en } from "./en.js";' }));
  },
};

const options = {
  outdir: OUT,
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  external: EXTERNAL,
  plugins: [ownModules, englishOnly],
  // Names are kept, so that the stack frames in a log can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  sourcemap: true,
  sourcesContent: false,
  legalComments: "none",
  banner: { js: `${LICENCE_BANNER}\n${REQUIRE}` },
};

rmSync(OUT, { recursive: true, force: true });
await build({ ...options, entryPoints: ["dist/src/cli/client-commands.js"] });
const { metafile } = await build({
  ...options,
  entryPoints: ["dist/src/cli/all-commands.js"],
  splitting: true,
  metafile: true,
});
writeLicences(metafile, OUT);
