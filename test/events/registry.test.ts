import getPort from "get-port";
import { afterAll, expect, it } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { Registry } from "../../src/events/kafka/registry.ts";
import { checkRegistry } from "../../src/events/kafka.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { relay, serve } from "./rig.ts";

const sandbox = await startSandbox();
afterAll(() => sandbox.close());

const config = (schema_registry, proxy?) =>
  parseConfig({ datahub: { server: sandbox.url }, kafka: { brokers: "unused:1", schema_registry }, proxy });

it.each(["/schema-registry/api", "/schema-registry/api/"])("keeps the path %s", async (path) => {
  expect((await new Registry(config({ url: sandbox.url + path })).schema(19)).name).toMatch(/MetadataChangeLog$/);
});

it("defaults to the registry inside GMS", async () => {
  expect(await checkRegistry(config({}))).toBe(`${sandbox.url}/schema-registry/api/`);
});

it("names a wrong path, a web page in its place, and a closed port", async () => {
  const page = await serve((_, response) => response.setHeader("content-type", "text/html").end("<html>\n</html>"));
  for (const url of [sandbox.url, page]) {
    await expect(checkRegistry(config({ url }))).rejects.toThrow(/^no schema registry answers at .*whole path/);
  }
  const error = await checkRegistry(config({ url: `http://me:hunter2@127.0.0.1:${await getPort()}` })).catch((e) => e);
  expect(error).toBeInstanceOf(UnavailableError);
  expect(error.message).toMatch(/^cannot reach the schema registry at http:\/\/127[\d.:]+\/: connect ECONNREFUSED/);
});

it("sends basic credentials", async () => {
  const guarded = await relay(
    sandbox.url,
    ({ headers }) => headers.authorization !== `Basic ${btoa("me:p@ss")}` && 401,
  );
  const url = `${guarded}/schema-registry/api`;
  expect(await checkRegistry(config({ url, username: "me", password: "p@ss" }))).toBe(url);
  await expect(checkRegistry(config({ url, username: "me", password: "no" }))).rejects.toThrow(/refused Vigil \(401\)/);
});

it("goes through the proxy, unless its host is bypassed", async () => {
  const seen = [];
  const url = await relay(sandbox.url, (request) => void seen.push(request.url));
  await checkRegistry(config({}, { url, bypass: "127.0.0.1" }));
  expect(seen).toEqual([]);
  await checkRegistry(config({}, { url }));
  expect(seen).toEqual([`${sandbox.url}/schema-registry/api/subjects`]);
});
