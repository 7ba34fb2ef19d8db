import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { isPlainObject } from "es-toolkit";
import { marked } from "marked";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { datasetUrn, schemaOf } from "../../src/demo/catalog.ts";
import { pipelineOn } from "../../src/demo/pipeline.ts";
import { generateTrips } from "../../src/demo/trips.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { scratchFolder, VIGIL } from "../support/vigil.ts";

const IDENTITY = { name: "test", version: "1" };

/** A skill's examples are its code blocks, each labelled with the tool that it calls. */
const SKILLS = readdirSync("skills").map((folder) => {
  const [, frontMatter, ...rest] = readFileSync(join("skills", folder, "SKILL.md"), "utf8").split(/^---\n/m);
  const body = rest.join("---\n").trim();
  const [terms, examples] = [[], []];
  marked.walkTokens(marked.lexer(body), ({ type, text, lang }) => {
    if (type === "codespan") terms.push(text);
    if (type === "code") examples.push({ tool: lang.replace("json ", ""), input: JSON.parse(text) });
  });
  return { folder, about: parse(frontMatter), body, terms, examples };
});

/** The property names and enum values in a schema, at any depth. */
function termsIn(schema): string[] {
  if (!isPlainObject(schema)) return [];
  const inner = [...Object.values(schema.properties ?? {}), schema.items, ...(schema.anyOf ?? [])];
  return [...Object.keys(schema.properties ?? {}), ...(schema.enum ?? []), ...inner.flatMap(termsIn)];
}

test.each(SKILLS)("$folder follows the Agent Skills specification", ({ folder, about, body }) => {
  const frontMatter = z.strictObject({
    name: z
      .string()
      .max(64)
      .regex(/^[a-z\d]+(-[a-z\d]+)*$/),
    description: z.string().min(1).max(1024),
    license: z.string(),
    compatibility: z.string().min(1).max(500),
  });
  expect(frontMatter.parse(about).name).toBe(folder);
  expect(body.split("\n").length).toBeLessThan(500);
});

const warehouse = await openSqlite(join(scratchFolder(), "taxi.db"));
afterAll(() => warehouse.close());

describe.skipIf(!hasPostgres())("skills over MCP", () => {
  const stack = useStack({ settings: { warehouses: [{ ...warehouse.settings, allow_checks: true }] } });
  const client = new Client(IDENTITY);
  beforeAll(() => client.connect(new StreamableHTTPClientTransport(new URL(`${stack.daemon.url}/mcp`))));
  afterAll(() => client.close());

  async function overStdio() {
    const older = new OlderClient(IDENTITY);
    const args = [VIGIL, "mcp", "--url", stack.daemon.url];
    await older.connect(new StdioClientTransport({ command: process.execPath, args }));
    onTestFinished(() => older.close());
    return older;
  }

  test.each([
    ["HTTP", () => client],
    ["stdio", overStdio],
  ])("each file is a prompt over %s", async (_, connect) => {
    const connected = await connect();
    const { prompts } = await connected.listPrompts();
    expect(prompts).toHaveLength(2);
    for (const { about, body } of SKILLS) {
      const { name, description } = about;
      expect(prompts).toContainEqual(expect.objectContaining({ name, description, title: body.match(/# (.*)/)[1] }));
      const { messages } = await connected.getPrompt({ name });
      expect(messages).toEqual([{ role: "user", content: { type: "text", text: body } }]);
    }
    await expect(connected.getPrompt({ name: "../package.json" })).rejects.toThrow(/not found/);
  });

  test.each(SKILLS)("$folder names only tools that exist, and their arguments and fields", async (skill) => {
    const { tools } = await client.listTools();
    const called = tools.filter(({ name }) => skill.examples.some(({ tool }) => tool === name));
    const known = [
      ...tools.map(({ name }) => name),
      ...called.flatMap(({ inputSchema, outputSchema }) => [inputSchema, outputSchema].flatMap(termsIn)),
    ];
    expect(skill.terms.length).toBeGreaterThan(20);
    expect(skill.terms.filter((term) => !known.includes(term))).toEqual([]);
  });

  test("every example works as it is written, and between them they use every tool", async () => {
    const pipeline = pipelineOn(warehouse);
    const lastDay = Date.parse("2026-03-14") / 86_400_000;
    await pipeline.create(generateTrips(lastDay));
    await pipeline.loadThrough(lastDay - 3);
    await warehouse.run(["CREATE TABLE orders (id INTEGER, total INTEGER)", "INSERT INTO orders VALUES (1, 250)"]);
    const orders = datasetUrn("sqlite", `${warehouse.namespace}.orders`);
    stack.gms.ingest([...pipeline.catalog, schemaOf(orders, { id: "INTEGER", total: "INTEGER" })]);
    await stack.gms.settle();
    await stack.call("diagnose", { urn: pipeline.model, asOf: "2026-03-14", apply: true });
    const memory = await stack.record("Totals include tax.", orders);

    const examples = SKILLS.flatMap((skill) => skill.examples);
    for (const { tool, input } of examples) {
      // A memory's URN cannot be known beforehand, so the examples hold a placeholder.
      const given = JSON.parse(JSON.stringify(input).replace(/urn:li:document:[\w-]+/, memory));
      const { isError, content } = await client.callTool({ name: tool, arguments: given });
      expect.soft(isError, `${tool}: ${content[0].text.slice(0, 300)}`).toBeFalsy();
    }
    const { tools } = await client.listTools();
    expect(new Set(examples.map(({ tool }) => tool))).toEqual(new Set(tools.map(({ name }) => name)));
  });
});
