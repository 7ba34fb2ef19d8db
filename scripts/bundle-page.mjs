import { build } from "esbuild";
import { ROUTES } from "../dist/src/api/routes.js";
import { LICENCE_BANNER, writeLicences } from "./licences.mjs";

// The build's scripts run after tsc. They are JavaScript because starting a TypeScript loader would take longer than they do.

const OUT = "dist/web";

const { metafile } = await build({
  entryPoints: ["page.tsx", "index.html", "icon.svg"].map((name) => `web/${name}`),
  outdir: OUT,
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
  loader: { ".html": "copy", ".svg": "copy" },
  define: { ROUTES: JSON.stringify(ROUTES) },
  legalComments: "none",
  banner: { js: LICENCE_BANNER },
});
writeLicences(metafile, OUT);
