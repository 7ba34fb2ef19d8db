import { expect, test } from "vitest";
import { createLogger } from "../../src/base/log.ts";
import { parseConfig } from "../../src/config/load.ts";
import { loadHandlers } from "../../src/daemon/user-handlers.ts";
import { folderWith, source } from "./rig.ts";

const load = (files, handlers = ["."]) =>
  loadHandlers(parseConfig({ handlers }, folderWith(files)), createLogger("silent"));

test("folders, files and packages load, in every module form, with nothing installed", async () => {
  const files = {
    "folder/a.ts": `import { size } from "./_size.ts"; ${source("typescript", "batch: size as number")}`,
    "folder/_size.ts": "export const size: number = 7;",
    "folder/a.test.ts": "throw new Error()",
    "folder/b.mjs": `\ufeff${source("module", "batch: undefined")}`,
    "folder/c.js": source("script", "on: { schedule: (config) => config.retention / 90 }"),
    "folder/d.cjs": `module.exports = require("datahub-vigil").defineHandler({ name: "common", on: { metric: true }, run() {} });`,
    "list.ts": `export default ["one", "two"].map((name) => ({ name, on: { request: true }, run() {} }));`,
    "node_modules/@acme/handlers/package.json": '{ "type": "module", "exports": "./main.js" }',
    "node_modules/@acme/handlers/main.js": source("package"),
  };
  const handlers = await load(files, ["folder", "./list.ts", "@acme/handlers", "folder/a.ts"]);
  expect(handlers.map(({ name }) => name)).toEqual([
    "typescript",
    "module",
    "script",
    "common",
    "one",
    "two",
    "package",
  ]);
  expect(handlers[0].batch).toBe(7);
  expect(handlers[1]).not.toHaveProperty("batch");
  expect(handlers[2].on).toEqual({ schedule: 86_400_000 });
});

test.each([
  [source("My Handler"), "name: use up to 63 lower-case"],
  [source("sweep"), "the name sweep is taken by a built-in handler"],
  [source("first"), /the name first is taken by .*a\.ts/],
  [source("b", "batch: 0"), "batch: use a whole number from 1 to 10000"],
  [source("b", "concurrency: 1.5"), "concurrency: use a whole number"],
  [source("b", "timeoutMs: Infinity"), "timeoutMs: use a whole number"],
  [source("b", "timeout: 5"), '"timeout"'],
  [source("b", 'on: { schedule: "5m" }'), "on.schedule: use a whole number"],
  [source("b", "on: { metric: true, request: true }"), "exactly one of"],
  [source("b", 'on: { change: { aspects: "status" } }'), "on.change.aspects: use a list"],
  [source("b", "run: undefined"), "run: is required"],
  ["export const a = 1;", "write export default defineHandler"],
  ["export default {", "Unexpected token"],
  ['import "not-installed";', "not-installed"],
  ['throw new Error("no\\nsettings")', "no settings"],
])("a mistake is one line that names the file (%#)", async (content, message) => {
  const loading = load({ "a.ts": source("first"), "b.ts": content });
  await expect(loading).rejects.toThrow(message);
  await expect(loading).rejects.toThrow(/^\S+b\.ts: .*$/);
});

test("a wrong path is refused", async () => {
  await expect(load({}, ["./absent"])).rejects.toThrow("is not a file, a folder or an installed package");
  await expect(load({}, ["absent"])).rejects.toThrow("is not a file, a folder or an installed package");
  await expect(load({ "notes.md": "" })).rejects.toThrow("holds no JavaScript or TypeScript file");
});
