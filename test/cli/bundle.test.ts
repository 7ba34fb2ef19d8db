import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { VIGIL, vigil } from "../support/vigil.ts";

const built = (name) => readFileSync(join(dirname(VIGIL), "../../cli", name), "utf8");

test.each(["status", "memory", "guard", "dead-letters"])("both bundles give the same help for %s", async (name) => {
  const [client, all] = [await vigil([name, "--help"]), await vigil(["help", name])];
  expect(client).toEqual({ code: 0, stdout: expect.stringContaining(`Usage: vigil ${name}`), stderr: "" });
  expect(all).toEqual(client);
});

test("the commands that only call the daemon import no package, and hold no operation's schema", () => {
  const imported = [...built("client-commands.js").matchAll(/\b(?:from|import\()"([^"]+)"/g)].map(([, name]) => name);
  expect(imported).toContain("node:http");
  expect(imported.filter((name) => !name.startsWith("node:"))).toEqual([]);
  const { sources } = JSON.parse(built("client-commands.js.map"));
  expect(sources).toContain("../src/server/client.js");
  expect(sources.filter((path) => /src\/(.*\/api|api\/endpoints)\.js$/.test(path))).toEqual([]);
});

test("the licences of bundled libraries ship beside them, with those of the libraries that they bundle", () => {
  const named = built("LICENSES.txt").match(/(?<=^== ).*/gm);
  expect(named).toEqual(expect.arrayContaining(["zod", "commander", "@modelcontextprotocol/server", "ajv"]));
});
