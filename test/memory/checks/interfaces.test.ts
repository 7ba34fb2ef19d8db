import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startSandbox } from "../../../src/sandbox/server.ts";
import { entry, shown } from "../../support/catalog.ts";
import { eventually, spawnDaemon, vigil } from "../../support/vigil.ts";
import { ACTIVE, DRIVERS, FLEET, fleetDatabase, ORDERS, UNIQUE } from "./rig.ts";

// The built daemon with its embedded ledger, whose own jobs do the work.

const [TOKEN, AGENT_TOKEN] = ["0123456789abcdef", "fedcba9876543210"];
const database = fleetDatabase();
let [gms, daemon] = [];

beforeAll(async () => {
  gms = await startSandbox({ proposals: FLEET });
  daemon = await spawnDaemon({
    datahub: { server: gms.url },
    http: { token: TOKEN, agent_token: AGENT_TOKEN },
    warehouses: [database.settings],
    memories: { checks: { every: "52w", retry_after: "200ms", per_hour: 6 } },
    log_level: "debug",
  });
});
afterAll(async () => {
  await daemon?.stop();
  await gms?.close();
});

const becomes = (urn, status) => eventually(() => shown(gms, urn).status === status);
const cli = (...args) => vigil(["memory", ...args, "--config", daemon.config]);
const post = (path, body) =>
  fetch(daemon.url + path, {
    method: "POST",
    headers: { authorization: `Bearer ${AGENT_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });

test("over MCP, a figure is recorded with its check and withdrawn after its table is loaded again", async () => {
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${AGENT_TOKEN}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${daemon.url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  const { tools } = await client.listTools();
  expect(tools.find(({ name }) => name === "record_memory").inputSchema.properties.check).toMatchObject({
    required: ["sql", "expect"],
    properties: { sql: { description: expect.stringContaining("one row per order") } },
  });
  const call = (name, given) => client.callTool({ name, arguments: given });
  const memory = { title: "Drivers", text: "About 4,200 drivers are active.", dependsOn: [DRIVERS] };
  const wrong = await call("record_memory", { ...memory, check: { ...ACTIVE, expect: 10 } });
  expect(wrong).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("expected answer") }] });
  const { urn, check } = (await call("record_memory", { ...memory, check: ACTIVE })).structuredContent;
  expect(check.lastRun.outcome).toBe("pass");

  database.activate(3137);
  gms.ingest([entry(DRIVERS, "datasetProperties", { lastModified: { time: 1 } })]);
  await becomes(urn, "EXPIRED");
  expect((await call("recall", { q: "drivers" })).structuredContent).toMatchObject({
    memories: [],
    withheld: [{ urn }],
  });
  const explained = await call("explain_memory", { urn });
  expect(explained.structuredContent.check).toMatchObject({ definition: null, lastRun: { outcome: "fail" } });
  expect(JSON.stringify([wrong, explained, daemon.output()])).not.toMatch(/(?<![\w@.-])(?<!"pid\\":)(4187|3137)\b/);
  database.activate(4200);
  await becomes(urn, "VALID");
});

test("over HTTP, a job withdraws a memory when its date comes", async () => {
  const answer = await post("/api/memories", {
    title: "Sale",
    text: "A sale is on.",
    dependsOn: [ORDERS],
    expiresAt: "2s",
  });
  const { urn, expiresAt } = await answer.json();
  await becomes(urn, "EXPIRED");
  expect((await daemon.call("explain", { urn })).statusAt >= expiresAt).toBe(true);
  expect((await post("/api/memories/amend", { urn, expiresAt: null })).status).toBe(403);
});

test("the CLI records, explains and amends", async () => {
  const record = [
    "record",
    "--title",
    "Grain",
    "--text",
    "One row per order.",
    "--depends-on",
    ORDERS,
    "--check",
    UNIQUE.sql,
  ];
  expect((await cli(...record)).stderr).toContain("--check needs --expect");
  expect((await cli(...record, "--expect", "4,200")).stderr).toContain("4,200 is not a plain number");
  const { stdout } = await cli(...record, "--expect", "0", "--expires-at", "2099-01-01");
  expect(stdout).toMatch(/Expires: 2099-01-01 00:00 UTC\s+Check: SELECT.*\s+Expects: 0\s+Last run: pass/);
  const [urn] = /urn:li:document:\S+/.exec(stdout);
  const counted = ["--check", "SELECT COUNT(*) FROM orders", "--expect", "52", "--tolerance", "5%"];
  expect((await cli("amend", urn, ...counted, "--no-expiry")).stdout).not.toContain("Expires");
  expect((await cli("explain", urn)).stdout).toMatch(/Expects\s+52, within 5%\s+Last run\s+pass/);
  const removed = await cli("amend", urn, "--no-check", "--json");
  expect(JSON.parse(removed.stdout)).toMatchObject({ status: "VALID", expiresAt: null, check: null });
});

test("over HTTP, a failing check is a 400, and too many are a 429", async () => {
  const statuses = [];
  for (let guess = 1; guess <= 7; guess++) {
    const check = { ...UNIQUE, expect: guess };
    statuses.push(
      (await post("/api/memories", { title: "Guess", text: "A guess.", dependsOn: [ORDERS], check })).status,
    );
  }
  expect([...new Set(statuses)]).toEqual([400, 429]);
});
