import { spawnSync } from "node:child_process";
import { delimiter, resolve } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../sdk/rig.ts";

const EXPORTS = "export type T = 1; export const v = 1;";
const compilerOptions = { module: "preserve", allowImportingTsExtensions: true, noEmit: true, types: [] };

test("imports against the layers are reported, whether static, type-only or dynamic, and no others are", () => {
  const cwd = folderWith({
    "tsconfig.json": JSON.stringify({ compilerOptions, include: ["src"] }),
    "web/tsconfig.json": JSON.stringify({ compilerOptions }),
    ...Object.fromEntries(["base", "jobs", "memory", "api", "sandbox"].map((name) => [`src/${name}/a.ts`, EXPORTS])),
    "src/jobs/fine.ts": 'import "../base/a.ts"; import "./a.ts";',
    "src/cli/fine.ts": 'import "../sandbox/a.ts";',
    "web/fine.ts": 'import type { T } from "../src/api/a.ts";',
    "src/base/static.ts": 'export { v } from "../jobs/a.ts";',
    "src/jobs/type.ts": 'import type { T } from "../memory/a.ts";',
    "src/jobs/inline-type.ts": 'export type U = import("../memory/a.ts").T;',
    "src/jobs/dynamic.ts": 'export const load = () => import("../api/a.ts");',
    "src/events/same-layer.ts": 'import "../jobs/a.ts";',
    "src/incidents/memory.ts": 'import "../memory/a.ts";',
    "src/new/unlisted.ts": 'import "../base/a.ts";',
    "src/sandbox/shares.ts": 'import "../jobs/a.ts";',
    "src/daemon/sandbox.ts": 'import "../sandbox/a.ts";',
    "web/page.tsx": 'import { v } from "../src/api/a.ts"; console.log(v);',
    "web/type.ts": 'import type { T } from "../src/memory/a.ts";',
  });
  const env = { ...process.env, PATH: `${resolve("node_modules/.bin")}${delimiter}${process.env.PATH}` };
  const { status, stderr } = spawnSync("tsx", [resolve("scripts/check-imports.ts")], { cwd, env, encoding: "utf8" });
  expect(stderr.match(/^\S+(?= imports )/gm)?.sort()).toEqual([
    "src/base/static.ts",
    "src/daemon/sandbox.ts",
    "src/events/same-layer.ts",
    "src/incidents/memory.ts",
    "src/jobs/dynamic.ts",
    "src/jobs/inline-type.ts",
    "src/jobs/type.ts",
    "src/new/unlisted.ts",
    "src/sandbox/shares.ts",
    "web/page.tsx",
    "web/type.ts",
  ]);
  expect(status).toBe(1);
});
