import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { column, schema } from "../support/catalog.ts";
import { hasMcpServer, MCP_SERVER, PYTHON_ENV } from "../support/python.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { VIGIL } from "../support/vigil.ts";

const TOKEN = "0123456789abcdef";

async function connect(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

describe.skipIf(!hasPostgres())("MCP", () => {
  const stack = useStack({ settings: { http: { token: TOKEN } } });
  const transports = {
    stdio: () =>
      new StdioClientTransport({ command: process.execPath, args: [VIGIL, "mcp", "--config", stack.daemon.config] }),
    HTTP: () =>
      new StreamableHTTPClientTransport(new URL(`${stack.daemon.url}/mcp`), {
        requestInit: { headers: { authorization: `Bearer ${TOKEN}` } },
      }),
  };

  test.each(Object.keys(transports))(
    "over %s an agent recalls, is refused a stale fact, and corrects it",
    async (kind) => {
      const client = await connect(transports[kind]());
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
        withheld: [{ supersededBy: successor.urn }],
      });
      const seen = [
        await use("explain_memory", { urn }),
        await use("memory_ledger", { asset: orders }),
        await use("validate_memories", { asset: orders }),
      ];
      expect(seen).toMatchObject([{ status: "EXPIRED" }, { total: 2 }, { checked: 2, changed: 0 }]);
      const prying = await client.callTool({ name: "explain_memory", arguments: { urn, reveal: true } });
      expect(JSON.stringify([seen, prying])).not.toContain("counted in quantity");
      const refused = await client.callTool({
        name: "record_memory",
        arguments: { ...corrected, dependsOn: [column(orders, "unit")] },
      });
      expect(refused).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining("did you mean units?") }],
      });
    },
  );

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
