import { join } from "node:path";
import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema, table, user } from "../support/catalog.ts";
import { POLICY_FILE } from "../support/policy.ts";
import { CLEAN_ENV, scratchFolder, spawnDaemon, vigil } from "../support/vigil.ts";

const ORDERS = table("orders");

async function gms(options: SandboxOptions = {}): Promise<Sandbox> {
  const proposals = [entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))];
  const sandbox = await startSandbox({ indexLagMs: 50, proposals, ...options });
  onTestFinished(() => sandbox.close());
  return sandbox;
}

/** Records a memory through a daemon, and gives its author and the user that GMS stamped the write with. */
async function authorAndWriter(sandbox: Sandbox, datahub: object): Promise<string[]> {
  const daemon = await spawnDaemon({ datahub: { server: sandbox.url, ...datahub } });
  onTestFinished(() => daemon.stop());
  const { urn } = await daemon.call("record", { title: "Ids", text: "Ids are unique.", dependsOn: [ORDERS] });
  const path = `/openapi/v3/entity/document/${encodeURIComponent(urn)}/documentInfo?systemMetadata=true`;
  const { value, auditStamp } = await (await fetch(sandbox.url + path)).json();
  return [value.created.actor, auditStamp.actor];
}

test("with authentication off, init, the write test and the daemon work unchanged", { timeout: 120_000 }, async () => {
  const [sandbox, cwd] = [await gms(), scratchFolder()];
  const run = (...args: string[]) => vigil(args, { cwd, env: { HOME: cwd } });
  expect(await run("init", "--server", sandbox.url)).toMatchObject({ code: 0 });
  expect(await run("doctor", "--write-test")).toMatchObject({ code: 0 });
  expect(loadConfig(join(cwd, "vigil.yml"), CLEAN_ENV).datahub.actor_header).toBeUndefined();
  expect(await authorAndWriter(sandbox, {})).toEqual([user("vigil"), user("__datahub_system")]);
});

test("an actor who is set, and whom the policies name, is the one who writes", { timeout: 120_000 }, async () => {
  const sandbox = await gms({ load: [POLICY_FILE] });
  expect(await authorAndWriter(sandbox, { actor: user("vigil") })).toEqual([user("vigil"), user("vigil")]);
});

test.each([
  ["doctor", "stdout"],
  ["run", "stderr"],
])("%s names the remedy for an actor whom no policy names", { timeout: 120_000 }, async (command, stream) => {
  const port = String(await getPort({ host: "127.0.0.1" }));
  const env = { DATAHUB_GMS_URL: (await gms()).url, VIGIL_DATAHUB_ACTOR: user("ann"), VIGIL_HTTP_PORT: port };
  const result = await vigil([command], { env });
  expect(result.code).toBe(1);
  expect(result[stream].replace(/\s+/g, " ")).toContain("grant it to urn:li:corpuser:ann, or remove datahub.actor");
});

test("the write test passes with a token that has only the policy file's privileges", {
  timeout: 120_000,
}, async () => {
  const sandbox = await gms({ load: [POLICY_FILE], token: "t0ken", tokenActor: user("vigil") });
  const env = { DATAHUB_GMS_URL: sandbox.url, DATAHUB_GMS_TOKEN: "t0ken" };
  expect(await vigil(["doctor", "--write-test"], { env })).toMatchObject({ code: 0 });
  sandbox.delete("urn:li:dataHubPolicy:vigil-events");
  const { code, stdout } = await vigil(["doctor"], { env });
  expect([code, stdout]).toEqual([1, expect.stringContaining("grant GET_METADATA_CHANGE_LOG_EVENTS")]);
});

test("on 1.8 a user who may edit Vigil's properties is told what it takes to create them", {
  timeout: 120_000,
}, async () => {
  const policy = (...privileges: string[]): object =>
    entry("urn:li:dataHubPolicy:test", "dataHubPolicyInfo", {
      state: "ACTIVE",
      privileges: ["EDIT_ENTITY", "DELETE_ENTITY", "GET_METADATA_CHANGE_LOG_EVENTS", ...privileges],
      actors: { users: [user("vigil")] },
    });
  const sandbox = await gms({ mode: "1.8", proposals: [policy()], token: "t0ken", tokenActor: user("vigil") });
  const port = String(await getPort({ host: "127.0.0.1" }));
  const env = { DATAHUB_GMS_URL: sandbox.url, DATAHUB_GMS_TOKEN: "t0ken", VIGIL_HTTP_PORT: port };
  for (const command of ["doctor", "run"]) {
    const { code, stdout, stderr } = await vigil([command], { env });
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("MANAGE_STRUCTURED_PROPERTIES")]);
  }
  sandbox.ingest([policy("MANAGE_STRUCTURED_PROPERTIES")]);
  expect(await vigil(["doctor", "--write-test"], { env })).toMatchObject({ code: 0 });
});
