import { writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { OWNER_URN } from "../../src/installation/owner.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { receiver } from "../support/receiver.ts";
import { hasKafka, type KafkaServer, startKafka } from "../support/services/kafka.ts";
import { scratchFolder, vigil } from "../support/vigil.ts";

const freePort = () => getPort({ host: "127.0.0.1" });
let sandbox: Sandbox;

beforeAll(async () => {
  sandbox = await startSandbox({ token: "right" });
  return () => sandbox.close();
});

// Each test has a ledger of its own, which would log that it takes over from the last.
afterEach(() => sandbox.delete(OWNER_URN));

/** Everything that the command printed, which must be one line, with exit code 1. */
async function lineFrom(settings, command = ["run"]) {
  const file = join(scratchFolder(), "vigil.yml");
  const datahub = { server: sandbox.url, token: "right", ...settings.datahub };
  writeFileSync(file, JSON.stringify({ http: { port: await freePort() }, ...settings, datahub }));
  const { code, stdout, stderr } = await vigil([...command, "--config", file]);
  expect({ code, output: stdout + stderr }).toEqual({ code: 1, output: expect.stringMatching(/^vigil: .*\n$/) });
  return stderr;
}

test("a wrong GMS address", async () => {
  const server = `http://127.0.0.1:${await freePort()}`;
  expect(await lineFrom({ datahub: { server } })).toMatch(/cannot reach GMS at .*ECONNREFUSED.*datahub\.server/);
});

test("https to a GMS that speaks http", async () => {
  expect(await lineFrom({ datahub: { server: sandbox.url.replace("http", "https") } })).toContain("cannot reach GMS");
});

test("some other server", async () => {
  const { url } = await receiver(() => [404, {}, "<h1>Not found</h1>"]);
  expect(await lineFrom({ datahub: { server: url } })).toContain("does not answer as GMS does");
});

// The frontend passes /openapi on to GMS when authentication is on. When it is off, it wants a session cookie.
test.each([
  ["on", [200, {}, '{"tag":[]}']],
  ["off", [401, {}, ""]],
])("the frontend's address, with authentication %s", async (_, proxied) => {
  const config = JSON.stringify({ status: "ok", config: { application: "datahub-frontend" } });
  const { url } = await receiver(({ url }) =>
    url === "/config" ? [200, {}, config] : url.startsWith("/openapi/") ? proxied : [404],
  );
  expect(await lineFrom({ datahub: { server: url } })).toContain("is DataHub's frontend, not GMS");
});

test("a bad token", async () => {
  const line = await lineFrom({ datahub: { token: "hunter2" } });
  expect(line).toMatch(/refused the credentials.*datahub\.token/);
  expect(line).not.toContain("hunter2");
});

test("a misspelt key", async () => {
  expect(await lineFrom({ datahub: { tokne: "x" } })).toContain("unknown key datahub.tokne (did you mean token?)");
});

test("a port in use", async () => {
  const { port } = await receiver();
  expect(await lineFrom({ http: { port } })).toContain(`port ${port} on 127.0.0.1 is in use`);
});

test.each(["status", "dead-letters list", "memory list"])("%s without a daemon", async (command) => {
  expect(await lineFrom({}, command.split(" "))).toContain("the daemon is not running");
});

describe.skipIf(!hasKafka())("with Kafka", () => {
  let broker: KafkaServer;
  let producer: Sandbox;
  beforeAll(async () => {
    broker = await startKafka();
    producer = await startSandbox({ kafka: broker.brokers });
  });
  afterAll(() => producer.close().then(() => broker.stop()));

  test("a wrong registry path", async () => {
    const kafka = { brokers: broker.brokers, schema_registry: { url: `${producer.url}/schema-registry` } };
    expect(await lineFrom({ kafka })).toMatch(/no schema registry answers at .*whole path/);
  });

  test("a missing topic", async () => {
    const kafka = { brokers: broker.brokers, topics: { changes: "Changes" } };
    expect(await lineFrom({ kafka })).toMatch(/no topic Changes.*MetadataChangeLog_Versioned_v1/);
  });
});
