import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { range } from "es-toolkit";
import { request } from "undici";
import { documentAspects } from "../../src/datahub/documents.ts";
import { nameOf } from "../../src/datahub/urn.ts";
import { entry, user } from "../../test/support/catalog.ts";
import { scratchFolder, type spawnDaemon } from "../../test/support/vigil.ts";
import { CHAIN, prose, randoms, tableUrn } from "./catalog.ts";
import { bareNode, command, mcpOnStdio, type Timing } from "./commands.ts";
import { type Estate, memoryUrn } from "./estate.ts";
import { spread } from "./timing.ts";

type Daemon = Awaited<ReturnType<typeof spawnDaemon>>;

/** Times each way of calling the daemon about memories, beside the floors that they cannot go below. Gives the medians. */
export async function timeInterfaces(estate: Estate, { call, url, config }: Daemon): Promise<Record<string, number>> {
  const random = randoms(7);
  const question = (): { q: string } => ({ q: prose(random, 4) });
  const deepTable = (): string => tableUrn(Math.floor((random() * estate.tables) / CHAIN) * CHAIN + CHAIN - 1);
  const memory = (): { urn: string } => ({ urn: memoryUrn(Math.floor(random() * estate.tables)) });
  const claim = (on = deepTable()) => ({ title: prose(random, 5), text: prose(random, 40), dependsOn: [on] });
  const get = async (address: string): Promise<string> => text((await request(address)).body);
  const cli = (...args: string[]): Promise<unknown> => command(["memory", ...args, "--config", config]);
  const [stdio, http] = [await mcpOnStdio(["--config", config]), new Client({ name: "bench", version: "1" })];
  await http.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  const tool = (name: string, input: object): Promise<unknown> => http.callTool({ name, arguments: { ...input } });
  const medians: Record<string, number> = {};
  const time = async (...timings: Timing[]): Promise<void> => {
    for (const [name, runs, work] of timings) medians[name] = (await spread(runs, work)).p50;
  };

  const domain = "urn:li:domain:finance";
  estate.gms.ingest([
    entry(domain, "domainProperties", { name: "Finance" }),
    ...range(100).map((index) => entry(tableUrn(index), "domains", { domains: [domain] })),
  ]);
  const readTable = (): Promise<unknown> =>
    get(`${estate.gms.url}/openapi/v3/entity/dataset/${encodeURIComponent(deepTable())}`);
  const exportOne = (): Promise<string> => get(`${url}/api/memories/export?asset=${encodeURIComponent(deepTable())}`);
  await time(
    ["floor: GET /healthz", 200, () => get(`${url}/healthz`)],
    ["floor: one GMS read", 200, readTable],
    ["HTTP recall", 200, () => call("recall", question())],
    ["HTTP recall by asset", 100, () => call("recall", { asset: deepTable() })],
    ["HTTP explain", 100, () => call("explain", memory())],
    ["HTTP list", 100, () => call("list", {})],
    ["HTTP list, by status", 100, () => call("list", { status: "EXPIRED" })],
    ["HTTP list, searching", 200, () => call("list", { q: prose(random, 1) })],
    ["HTTP list, searching the commonest word", 20, () => call("list", { q: "table" })],
    ["HTTP list, by asset name", 20, () => call("list", { asset: nameOf(deepTable()) })],
    ["HTTP list, by owner", 20, (run) => call("list", { owner: `owner_${run}` })],
    ["HTTP list, by domain", 3, () => call("list", { domain })],
    ["HTTP causes", 5, () => call("causes", {})],
    ["HTTP causes, by domain", 3, () => call("causes", { domain })],
    ["HTTP validate one table", 50, () => call("validate", { asset: deepTable() })],
    ["HTTP export one table", 20, exportOne],
    ["HTTP status", 100, () => call("status", {})],
    ["HTTP /metrics", 50, () => get(`${url}/metrics`)],
    ["MCP recall, stdio", 50, () => stdio.callTool({ name: "recall", arguments: question() })],
    ["MCP recall", 50, () => tool("recall", question())],
    ["MCP explain_memory", 50, () => tool("explain_memory", memory())],
    ["MCP memory_ledger", 50, () => tool("memory_ledger", {})],
    ["MCP validate_memories", 20, () => tool("validate_memories", { asset: deepTable() })],
    ["floor: bare node", 5, bareNode],
    ["vigil memory recall", 5, () => cli("recall", question().q)],
    ["vigil memory list", 5, () => cli("list")],
    ["vigil memory explain", 5, () => cli("explain", memory().urn)],
    ["vigil memory validate", 5, () => cli("validate", "--asset", deepTable())],
    ["vigil memory causes", 5, () => cli("causes")],
    ["vigil memory export", 5, () => cli("export", "--asset", deepTable())],
  );

  const recorded: string[] = [];
  const importOne = (): Promise<unknown> =>
    fetch(`${url}/api/memories/import`, {
      method: "POST",
      headers: { "content-type": "application/x-ndjson" },
      body: JSON.stringify(claim()),
    }).then((answer) => answer.json());
  const importFile = async (): Promise<unknown> => {
    const file = join(scratchFolder(), "memories.jsonl");
    await writeFile(file, JSON.stringify(claim()));
    return cli("import", file);
  };
  const recordByCommand = ({ title, text, dependsOn } = claim()): Promise<unknown> =>
    cli("record", "--title", title, "--text", text, "--depends-on", ...dependsOn);
  let notes = 0;
  const newNote = (): string => {
    const urn = `urn:li:document:note-${notes++}`;
    const note = {
      ...claim(),
      subtype: "Note",
      actor: user("analyst"),
      time: 0,
      related: [deepTable()],
      searchable: true,
    };
    estate.gms.ingest(Object.entries(documentAspects(note)).map(([aspect, value]) => entry(urn, aspect, value)));
    return urn;
  };
  await time(
    ["HTTP record", 50, async () => recorded.push((await call("record", claim())).urn)],
    ["HTTP record, by name", 20, () => call("record", claim(`${nameOf(deepTable())}.col_0`))],
    ["MCP record_memory", 20, () => tool("record_memory", claim())],
    ["HTTP import one line", 20, importOne],
    ["HTTP adopt", 20, () => call("adopt", { urn: newNote() })],
    ["HTTP amend", 50, (run) => call("amend", { urn: recorded[run] as string, expiresAt: "30d" })],
    ["HTTP forget", 40, () => call("forget", { urn: recorded.pop() as string })],
    ["vigil memory record", 5, () => recordByCommand()],
    ["vigil memory import", 5, importFile],
    ["vigil memory adopt", 5, () => cli("adopt", newNote())],
    ["vigil memory amend", 5, (run) => cli("amend", recorded[run] as string, "--expires-at", "60d")],
    ["vigil memory forget", 5, () => cli("forget", recorded.pop() as string)],
  );

  await Promise.all([stdio.close(), http.close()]);
  return medians;
}
