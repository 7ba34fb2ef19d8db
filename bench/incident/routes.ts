import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { range } from "es-toolkit";
import { request } from "undici";
import { dateOf } from "../../src/base/dates.ts";
import { MAPE_LIMIT } from "../../src/demo/environment.ts";
import type { Pipeline } from "../../src/demo/pipeline.ts";
import { BATCH_TYPE } from "../../src/events/metrics.ts";
import { mcpOnStdio, printAgainstFloor, type Timing } from "../support/commands.ts";
import { YESTERDAY } from "../support/incidents.ts";
import { drained } from "../support/timing.ts";
import { addDeadLetters, DAYS, type Fixture } from "./fixture.ts";

async function send(address: string, body?: object, type = "application/json"): Promise<void> {
  const post = body && { method: "POST", headers: { "content-type": type }, body: JSON.stringify(body) };
  const answer = await request(address, post);
  const text = await answer.body.text();
  if (answer.statusCode >= 300 || text.includes('"rejected":["')) throw new Error(`${address} answered ${text}`);
}

function reads({ daemon: { url, call }, blamed }: Fixture): Timing[] {
  const { model, tables } = blamed[0] as Pipeline;
  const paths = ["/readyz", "/metrics", "/openapi.json", "/", "/page.js", "/page.css"];
  return [
    ["floor: GET /healthz", 200, () => send(`${url}/healthz`)],
    ...paths.map((path): Timing => [`GET ${path}`, 50, () => send(url + path)]),
    ["status, checking warehouses", 50, () => call("status", { check: true })],
    ["diagnoses", 50, () => call("diagnoses", {})],
    ["diagnoses of one model", 50, () => call("diagnoses", { model })],
    ["explainDiagnosis", 50, () => call("explainDiagnosis", { id: model })],
    ["metricPoints", 50, () => call("metricPoints", { model })],
    ["guards", 50, () => call("guards", {})],
    ["explainGuard", 50, () => call("explainGuard", { urn: tables.staging_trips })],
    ["deadLetters", 50, () => call("deadLetters", {})],
  ];
}

/** Points below the threshold and resolved alerts, so that none starts a diagnosis. */
function writes({ daemon: { url, call }, estate, spare }: Fixture, letters: string[]): Timing[] {
  const { model } = spare[0] as Pipeline;
  let seconds = 0;
  const earlier = (): string => new Date(Date.now() - 86_400_000 + 1000 * seconds++).toISOString();
  const point = (): object => ({ modelUrn: model, metric: "mape", value: MAPE_LIMIT / 2, timestamp: earlier() });
  const event = (): object => ({ specversion: "1.0", type: "point", source: "bench", id: `${seconds}`, data: point() });
  const alert = (): object => ({
    status: "resolved",
    labels: { alertname: "Drift", model_urn: model },
    startsAt: earlier(),
  });
  const commit = "insert into positions values ('bench', $1) on conflict (source) do update set position = $1";
  return [
    ["floor: one commit to Postgres", 50, (run) => estate.ledger.query(commit, [run])],
    ["POST /api/metrics", 50, () => send(`${url}/api/metrics`, point())],
    ["POST /api/metrics, 100 points", 10, () => send(`${url}/api/metrics`, range(100).map(event), BATCH_TYPE)],
    ["POST /api/alerts", 50, () => send(`${url}/api/alerts`, { alerts: [alert()] })],
    ["POST /api/alerts, 100 alerts", 10, () => send(`${url}/api/alerts`, { alerts: range(100).map(alert) })],
    ["dismissDeadLetter", 20, () => call("dismissDeadLetter", { id: letters.pop() as string })],
  ];
}

/** What reads the warehouse or writes to DataHub. Its floor is a diagnosis that writes nothing. */
function investigations({ daemon: { call }, blamed, spare }: Fixture): Timing[] {
  const { model, tables } = blamed[0] as Pipeline;
  const spareModel = (run: number): { urn: string } => ({ urn: (spare[run] as Pipeline).model });
  const runs = spare.length - 1;
  const cleared: string[] = [];
  const clear = async (run: number): Promise<void> => {
    const { applied } = await call("diagnose", { ...spareModel(run), asOf: dateOf(YESTERDAY - 3), apply: true });
    cleared.push(applied?.id as string);
  };
  return [
    ["floor: diagnose", 20, () => call("diagnose", { urn: model, asOf: DAYS.to })],
    ["replay, 30 days", 10, () => call("replay", { model, ...DAYS })],
    ["diagnose and apply", runs, clear],
    ["closeDiagnosis", runs, (run) => call("closeDiagnosis", { id: cleared[run] as string })],
    ["runGuard", 10, () => call("runGuard", { urn: tables.staging_trips })],
    ["acceptGuard", 5, () => call("acceptGuard", { urn: (blamed.pop() as Pipeline).tables.staging_trips })],
    ["watch", runs, (run) => call("watch", spareModel(run))],
    ["removeGuard", runs, (run) => call("removeGuard", spareModel(run))],
  ];
}

export async function timeRoutes(fixture: Fixture): Promise<void> {
  const { estate, daemon } = fixture;
  const letters = await addDeadLetters(estate, 100);
  for (const timings of [reads(fixture), investigations(fixture)]) {
    await drained(estate);
    await printAgainstFloor(timings);
  }
  await drained(estate);
  // This comes last, because work that no handler takes stays due.
  const retry = (): Promise<unknown> => daemon.call("retryDeadLetter", { id: letters.pop() as string });
  await printAgainstFloor([...writes(fixture, letters), ["retryDeadLetter", 20, retry]]);
}

export async function timeTools({ daemon: { url, config }, blamed }: Fixture): Promise<void> {
  const { model } = blamed[0] as Pipeline;
  const http = new Client({ name: "bench", version: "1" });
  await http.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  for (const [transport, client] of Object.entries({ HTTP: http, stdio: await mcpOnStdio(["--config", config]) })) {
    const tool = async (name: string, given: Record<string, unknown>): Promise<void> => {
      const { isError, content } = await client.callTool({ name, arguments: given });
      if (isError) throw new Error(`${name} failed: ${JSON.stringify(content)}`);
    };
    await printAgainstFloor([
      [`floor: MCP ping on ${transport}`, 50, () => client.ping()],
      ["list prompts", 20, () => client.listPrompts()],
      ["get a prompt", 20, () => client.getPrompt({ name: "keep-memories-true" })],
      ["explain_diagnosis", 20, () => tool("explain_diagnosis", { id: model })],
      ["diagnose", 10, () => tool("diagnose", { urn: model, asOf: DAYS.to })],
      ["list tools", 10, () => client.listTools()],
    ]);
    await client.close();
  }
}
