import { describe, expect, test } from "vitest";
import { callAsAgent } from "../../src/api/agents.ts";
import { daemonClient } from "../../src/server/client.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { vigil } from "../support/vigil.ts";

const TOKEN = "0123456789abcdef";
const AGENT_TOKEN = "fedcba9876543210";

describe.skipIf(!hasPostgres())("the agent token", () => {
  const stack = useStack({ settings: { http: { token: TOKEN, agent_token: AGENT_TOKEN } } });
  const send = (method: string, path: string, token = AGENT_TOKEN): Promise<Response> =>
    fetch(stack.daemon.url + path, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: method === "POST" ? "{}" : undefined,
    });

  test("of all the daemon's routes, it reaches MCP, the tools' own and the probes", async () => {
    const { paths } = await (await send("GET", "/openapi.json", TOKEN)).json();
    const described = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method.toUpperCase(), path]),
    );
    const reached: string[] = [];
    for (const [method, path] of [...described, ["GET", "/"], ["GET", "/openapi.json"], ["HEAD", "/api/status"]]) {
      if ((await send(method, path)).status !== 403) reached.push(`${method} ${path}`);
    }
    expect(reached.sort()).toEqual([
      "GET /api/diagnoses/explain",
      "GET /api/memories",
      "GET /api/memories/explain",
      "GET /api/recall",
      "GET /healthz",
      "GET /readyz",
      "POST /api/diagnoses",
      "POST /api/impact",
      "POST /api/memories",
      "POST /api/memories/validate",
      "POST /mcp",
    ]);
    expect(await (await send("GET", "/readyz")).json()).toEqual({ ok: true });
  });

  test("it records and recalls, but cannot reveal, restore or forget", async () => {
    const [agent, orders] = [daemonClient(stack.daemon.url, AGENT_TOKEN), stack.table()];
    const { urn } = await agent("record", { title: "Tax", text: "Tax is included.", dependsOn: [orders] });
    expect(await agent("recall", { q: "tax" })).toMatchObject({ memories: [{ urn }] });
    stack.gms.delete(orders);
    await stack.becomes(urn, "EXPIRED");

    expect(await agent("explain", { urn })).toMatchObject({ status: "EXPIRED", text: null });
    await expect(agent("explain", { urn, reveal: true })).rejects.toThrow("may not reveal");
    expect((await send("GET", "/api/memories?reveal=true")).status).toBe(403);
    expect((await send("GET", "/api/memories?reveal=false")).status).toBe(200);
    for (const name of ["restore", "confirm", "forget"] as const) {
      await expect(agent(name, { urn })).rejects.toThrow("this needs http.token");
    }
    expect(await stack.call("explain", { urn, reveal: true })).toMatchObject({ text: "Tax is included." });
    expect(stack.daemon.output()).not.toContain(AGENT_TOKEN);
  });

  test("the CLI sends it when it has no other, with or without --url", async () => {
    const env = { VIGIL_HTTP_AGENT_TOKEN: AGENT_TOKEN };
    const local = { ...env, DATAHUB_GMS_URL: stack.gms.url, VIGIL_HTTP_PORT: new URL(stack.daemon.url).port };
    expect(await vigil(["memory", "list"], { env: local })).toMatchObject({ code: 0 });
    const reveal = ["memory", "list", "--reveal", "--url", stack.daemon.url];
    expect(await vigil(reveal, { env })).toMatchObject({ code: 1, stderr: expect.stringContaining("may not reveal") });
    expect(await vigil(reveal, { env: { ...env, VIGIL_HTTP_TOKEN: TOKEN } })).toMatchObject({ code: 0 });
  });

  test.each([{}, { VIGIL_HTTP_TOKEN: AGENT_TOKEN }])(
    "it is refused where it would restrict nothing: %j",
    async (more) => {
      const env = { DATAHUB_GMS_URL: stack.gms.url, VIGIL_HTTP_AGENT_TOKEN: AGENT_TOKEN, ...more };
      expect(await vigil(["run"], { env })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("http.agent_token"),
      });
    },
  );
});

test("an agent gets no figures that came from running the catalog's SQL", async () => {
  const call = async () => ({ evidence: [{ urn: "urn:li:tag:a", recomputed: { rows: 3 } }] });
  expect(await callAsAgent(call, "explainDiagnosis", { id: "a" })).toEqual({ evidence: [{ urn: "urn:li:tag:a" }] });
});
