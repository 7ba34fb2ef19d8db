import * as current from "@modelcontextprotocol/client";
import * as currentStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { isPlainObject } from "es-toolkit";
import { describe, expect, onTestFinished, test } from "vitest";
import { column, derivations, entry, schema, table, upstreams, view } from "../support/catalog.ts";
import { hasMcpServer, MCP_SERVER, PYTHON_ENV } from "../support/python.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { VIGIL } from "../support/vigil.ts";

const TOKEN = "0123456789abcdef";
const AGENT_TOKEN = "fedcba9876543210";
const CURRENT_REVISION = "2026-07-28";
const IDENTITY = { name: "test", version: "1" };

async function connect(transport, client = new Client(IDENTITY)) {
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

/** Every keyword in a schema and the schemas inside it. */
function keywordsIn(schema): string[] {
  if (!isPlainObject(schema)) return [];
  const inner = [...Object.values(schema.properties ?? {}), schema.items, ...(schema.anyOf ?? [])];
  return [...Object.keys(schema), ...inner.flatMap(keywordsIn)];
}

describe.skipIf(!hasPostgres())("MCP", () => {
  const stack = useStack({ settings: { http: { token: TOKEN, agent_token: AGENT_TOKEN } } });
  const stdio = (...args: string[]) => ({ command: process.execPath, args: [VIGIL, "mcp", ...args] });
  const http = (token: string) =>
    [new URL(`${stack.daemon.url}/mcp`), { requestInit: { headers: { authorization: `Bearer ${token}` } } }] as const;
  const pinned = () => new current.Client(IDENTITY, { versionNegotiation: { mode: { pin: CURRENT_REVISION } } });
  // The older client validates answers as draft-07, and the current one as 2020-12.
  const clients = {
    "stdio with an older client": () => connect(new StdioClientTransport(stdio("--config", stack.daemon.config))),
    "HTTP with an older client": () => connect(new StreamableHTTPClientTransport(...http(TOKEN))),
    "stdio with the current revision": () => {
      const env = { VIGIL_HTTP_AGENT_TOKEN: AGENT_TOKEN };
      return connect(new currentStdio.StdioClientTransport({ ...stdio("--url", stack.daemon.url), env }), pinned());
    },
    "HTTP with the current revision": () =>
      connect(new current.StreamableHTTPClientTransport(...http(AGENT_TOKEN)), pinned()),
  };

  test("tools are described in keywords that every client takes, and still refuse bad input", async () => {
    const client = await clients["HTTP with the current revision"]();
    const { tools } = await client.listTools();
    const used = new Set(tools.flatMap((tool) => [tool.inputSchema, tool.outputSchema].flatMap(keywordsIn)));
    const portable = /^(type|description|properties|required|items|enum|anyOf|default|(min|max)(imum|Length|Items))$/;
    expect([...used].filter((keyword) => !portable.test(keyword))).toEqual([]);
    expect(tools.find(({ name }) => name === "record_memory").inputSchema).toMatchObject({
      required: ["title", "text", "dependsOn"],
      properties: { dependsOn: { type: "array", items: { type: "string" }, minItems: 1 } },
    });
    for (const input of [{ id: "a\u0000" }, { id: "a", other: 1 }]) {
      const refused = await client.callTool({ name: "explain_diagnosis", arguments: input });
      expect(refused).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(/validation/i) }] });
    }
  });

  test.each(Object.keys(clients))(
    "over %s an agent recalls, is refused a stale fact, and corrects it",
    async (kind) => {
      const client = await clients[kind]();
      const { tools } = await client.listTools();
      expect(tools.map(({ name }) => name)).toEqual(
        expect.arrayContaining(["recall", "record_memory", "validate_memories", "explain_memory", "memory_ledger"]),
      );
      expect(tools.filter((tool) => !tool.outputSchema || tool.annotations.readOnlyHint === undefined)).toEqual([]);
      const use = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;
      const orders = stack.table();
      const recall = () => use("recall", { q: "How are parcels counted?", asset: orders });

      const { urn } = await use("record_memory", {
        title: "Parcels",
        text: "Parcels are counted in quantity.",
        dependsOn: [column(orders, "quantity")],
      });
      expect(await recall()).toMatchObject({ verified: true, memories: [{ urn, status: "VALID" }] });
      stack.write(orders, "schemaMetadata", schema({ id: "INT", units: "BIGINT" }));
      expect(await recall()).toMatchObject({ memories: [], withheld: [{ urn }] });

      const corrected = {
        title: "Parcels",
        text: "Parcels are counted in units.",
        dependsOn: [column(orders, "units")],
        supersedes: urn,
      };
      const successor = await use("record_memory", corrected);
      expect(await recall()).toMatchObject({
        memories: [{ urn: successor.urn, text: corrected.text }],
        withheld: [],
      });
      const seen = [
        await use("explain_memory", { urn }),
        await use("memory_ledger", { asset: orders }),
        await use("validate_memories", { asset: orders }),
      ];
      expect(seen).toMatchObject([{ status: "EXPIRED" }, { total: 2 }, { checked: 2, changed: 0 }]);
      const prying = await client.callTool({ name: "explain_memory", arguments: { urn, reveal: true } });
      expect(JSON.stringify([seen, prying])).not.toContain("counted in quantity");
      expect(prying.content[0].text).toContain("may not reveal");
      const refused = await client.callTool({
        name: "record_memory",
        arguments: { ...corrected, dependsOn: [column(orders, "unit")], supersedes: successor.urn },
      });
      expect(refused).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining("did you mean units?") }],
      });
    },
  );

  test("an agent records by name and SQL, is warned when staging changes a unit, and corrects itself", async () => {
    const client = await clients["HTTP with the current revision"]();
    const use = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;
    const [raw, staging, mart] = ["raw.payments", "staging.stg_payments", "marts.revenue"].map((name) =>
      table(`pay.${name}`),
    );
    const model = (urn) => urn.replace("postgres", "dbt");
    const columns = schema({ id: "INT", amount: "NUMERIC" });
    const sql = (amount, from) =>
      view(`select id, ${amount} from {{ ref('input') }}`, { formattedViewLogic: `select id, ${amount} from ${from}` });
    const built = (urn, input, logic) => [
      ...[urn, model(urn)].map((twin) => entry(twin, "schemaMetadata", columns)),
      entry(urn, "siblings", { siblings: [model(urn)], primary: false }),
      entry(model(urn), "siblings", { siblings: [urn], primary: true }),
      entry(model(urn), "viewProperties", logic),
      entry(model(urn), "upstreamLineage", {
        ...upstreams(input),
        ...derivations(...["id", "amount"].map((name) => [column(input, name), column(model(urn), name)])),
      }),
    ];
    stack.gms.ingest([
      entry(raw, "schemaMetadata", columns),
      ...built(staging, raw, sql("amount", "pay.raw.payments")),
      ...built(mart, staging, sql("amount", "pay.staging.stg_payments")),
    ]);
    await stack.gms.settle();
    const recall = () => use("recall", { q: "What unit is the revenue amount in?", asset: "Revenue" });

    const cents = await use("record_memory", {
      title: "Revenue is in cents",
      text: "For dollars, run `SELECT sum(amount) / 100 FROM marts.revenue`.",
      dependsOn: ["revenue"],
    });
    expect(cents).toMatchObject({ status: "VALID", dependsOn: [mart, column(mart, "amount")] });

    stack.write(model(staging), "viewProperties", sql("amount / 100.0 as amount", "pay.raw.payments"));
    expect((await recall()).memories).toMatchObject([
      { urn: cents.urn, status: "SUSPECT", warning: expect.stringContaining("stg_payments") },
    ]);

    const dollars = await use("record_memory", {
      title: "Revenue is in dollars",
      text: "The amount needs no conversion.",
      dependsOn: ["SELECT sum(amount) FROM marts.revenue"],
      supersedes: cents.urn,
    });
    await stack.quiet();
    expect(await recall()).toMatchObject({
      memories: [{ urn: dollars.urn, status: "VALID", dependsOn: [column(mart, "amount")] }],
      withheld: [],
    });
  });

  test("a name that fits several tables is answered with their URNs", async () => {
    const client = await clients["stdio with the current revision"]();
    const candidates = [table("eu.parcels"), table("us.parcels")];
    for (const urn of candidates) stack.write(urn, "schemaMetadata", schema({ id: "INT" }));
    await stack.gms.settle();
    const input = { title: "Parcels", text: "One row each.", dependsOn: ["parcels"] };
    const { isError, content } = await client.callTool({ name: "record_memory", arguments: input });
    expect([isError, content[0].text.split("\n  ").slice(1)]).toEqual([true, candidates]);
    const answer = await fetch(`${stack.daemon.url}/api/memories`, {
      method: "POST",
      headers: { authorization: `Bearer ${AGENT_TOKEN}`, "content-type": "application/json" },
      body: JSON.stringify(input),
    });
    expect([answer.status, await answer.json()]).toEqual([400, { error: content[0].text, candidates }]);
  });

  test.skipIf(!hasMcpServer())(
    "DataHub's own MCP server reads a valid memory, and cannot once it has expired",
    { timeout: 120_000 },
    async () => {
      const orders = stack.table();
      const urn = await stack.record("The ledger closes on Thursdays.", orders);
      const client = await connect(
        new StdioClientTransport({
          command: MCP_SERVER,
          env: { ...PYTHON_ENV, DATAHUB_GMS_URL: stack.gms.url },
          stderr: "ignore",
        }),
      );
      const grep = async (pattern) =>
        JSON.parse(
          (await client.callTool({ name: "grep_documents", arguments: { urns: [urn], pattern } })).content[0].text,
        ).results;
      expect(await grep("Thursdays")).toMatchObject([
        { urn, matches: [{ excerpt: expect.stringContaining("ledger closes") }] },
      ]);
      stack.gms.delete(orders);
      await stack.becomes(urn, "EXPIRED");
      expect([await grep("Thursdays"), await grep("withdrew")]).toMatchObject([[], [{ urn }]]);
    },
  );
});
