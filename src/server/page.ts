import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { FastifyInstance } from "fastify";

const BUNDLE = join(createRequire(import.meta.url).resolve("datahub-vigil/package.json"), "../dist/web");

const FILES = [
  { url: "/", name: "index.html", type: "text/html" },
  { url: "/page.js", name: "page.js", type: "text/javascript" },
  { url: "/page.css", name: "page.css", type: "text/css" },
  { url: "/icon.svg", name: "icon.svg", type: "image/svg+xml" },
];

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // No Trusted Types policy may be created, so no library can turn a string into markup or script.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  // Names stay the same from one version to the next, so that any replica can serve them during an upgrade.
  "cache-control": "private, no-cache",
};

/** Serves the web page that `npm run build` bundled. */
export function addPageRoutes(app: FastifyInstance): void {
  for (const { url, name, type } of FILES) {
    app.get(url, { schema: { hide: true } }, async (request, reply) => {
      const body = await readFile(join(BUNDLE, name));
      const etag = `"${hash("sha256", body, "base64url")}"`;
      reply.headers({ ...HEADERS, etag });
      if (request.headers["if-none-match"]?.includes(etag)) return reply.code(304).send();
      return reply.type(`${type}; charset=utf-8`).send(body);
    });
  }
}
