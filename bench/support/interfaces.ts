import { execFile } from "node:child_process";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { request } from "undici";
import { documentAspects } from "../../src/datahub/documents.ts";
import { nameOf } from "../../src/datahub/urn.ts";
import { entry, schema, user } from "../../test/support/catalog.ts";
import { type spawnDaemon, VIGIL, vigil } from "../../test/support/vigil.ts";
import { CHAIN, COLUMNS, prose, randoms, tableUrn } from "./catalog.ts";
import { type Estate, MEMORIES_PER_TABLE, memoryUrn } from "./estate.ts";
import { drained, spread } from "./timing.ts";

type Daemon = Awaited<ReturnType<typeof spawnDaemon>>;
type Timing = [name: string, runs: number, work: (run: number) => Promise<unknown>];

/** Tables that a decision is timed on, one for each run and its warm-up. */
const DECISIONS = 10;

/** Times each way of calling the daemon about memories, beside the floors that they cannot go below. Gives the medians. */
export async function timeInterfaces(estate: Estate, { call, url, config }: Daemon): Promise<Record<string, number>> {
  const random = randoms(7);
  const question = (): { q: string } => ({ q: prose(random, 4) });
  const deepTable = (): string => tableUrn(Math.floor((random() * estate.tables) / CHAIN) * CHAIN + CHAIN - 1);
  const memory = (): { urn: string } => ({ urn: memoryUrn(Math.floor(random() * estate.tables)) });
  const claim = (on = deepTable()) => ({ title: prose(random, 5), text: prose(random, 40), dependsOn: [on] });
  const get = async (address: string): Promise<string> => text((await request(address)).body);
  const cli = (...args: string[]): Promise<unknown> => vigil(["memory", ...args, "--config", config]);
  const [stdio, http] = [new Client({ name: "bench", version: "1" }), new Client({ name: "bench", version: "1" })];
  await stdio.connect(
    new StdioClientTransport({ command: process.execPath, args: [VIGIL, "mcp", "--config", config] }),
  );
  await http.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  const tool = (name: string, input: object): Promise<unknown> => http.callTool({ name, arguments: { ...input } });
  const medians: Record<string, number> = {};
  const time = async (...timings: Timing[]): Promise<void> => {
    for (const [name, runs, work] of timings) medians[name] = (await spread(runs, work)).p50;
  };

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
    ["HTTP causes", 5, () => call("causes", {})],
    ["HTTP validate one table", 50, () => call("validate", { asset: deepTable() })],
    ["HTTP export one table", 20, exportOne],
    ["HTTP status", 100, () => call("status", {})],
    ["HTTP /metrics", 50, () => get(`${url}/metrics`)],
    ["MCP recall, stdio", 50, () => stdio.callTool({ name: "recall", arguments: question() })],
    ["MCP recall", 50, () => tool("recall", question())],
    ["MCP explain_memory", 50, () => tool("explain_memory", memory())],
    ["MCP memory_ledger", 50, () => tool("memory_ledger", {})],
    ["MCP validate_memories", 20, () => tool("validate_memories", { asset: deepTable() })],
    ["floor: bare node", 5, () => promisify(execFile)(process.execPath, ["-e", ""])],
    ["vigil memory recall", 5, () => cli("recall", question().q)],
    ["vigil memory list", 5, () => cli("list")],
    ["vigil memory explain", 5, () => cli("explain", memory().urn)],
  );

  const recorded: string[] = [];
  const importOne = (): Promise<unknown> =>
    fetch(`${url}/api/memories/import`, {
      method: "POST",
      headers: { "content-type": "application/x-ndjson" },
      body: JSON.stringify(claim()),
    }).then((answer) => answer.json());
  const adoptOne = (run: number): Promise<unknown> => {
    const urn = `urn:li:document:note-${run}`;
    const note = {
      ...claim(),
      subtype: "Note",
      actor: user("analyst"),
      time: 0,
      related: [deepTable()],
      searchable: true,
    };
    estate.gms.ingest(Object.entries(documentAspects(note)).map(([aspect, value]) => entry(urn, aspect, value)));
    return call("adopt", { urn });
  };
  await time(
    ["HTTP record", 50, async () => recorded.push((await call("record", claim())).urn)],
    ["HTTP record, by name", 20, () => call("record", claim(`${nameOf(deepTable())}.col_0`))],
    ["MCP record_memory", 20, () => tool("record_memory", claim())],
    ["HTTP import one line", 20, importOne],
    ["HTTP adopt", 20, adoptOne],
    ["HTTP amend", 50, (run) => call("amend", { urn: recorded[run] as string, expiresAt: "30d" })],
    ["HTTP forget", 50, (run) => call("forget", { urn: recorded[run] as string })],
  );

  // The last table of a chain has nothing below it, so each change concerns that table's memories alone.
  const tableOf = (run: number): number => run * CHAIN + CHAIN - 1;
  const change = async (columns: object): Promise<void> => {
    for (let run = 0; run <= DECISIONS; run++)
      estate.gms.ingest([entry(tableUrn(tableOf(run)), "schemaMetadata", schema({ ...COLUMNS, ...columns }))]);
    await estate.gms.settle();
    await drained(estate);
  };
  const onWhole = (run: number): { urn: string } => ({ urn: memoryUrn(tableOf(run) * MEMORIES_PER_TABLE) });
  await change({ col_10: "BOOLEAN" });
  await time(["HTTP restore", DECISIONS, (run) => call("restore", onWhole(run))]);
  await change({ col_10: "BOOLEAN", col_11: "VARCHAR(400)" });
  await time(["HTTP confirm", DECISIONS, (run) => call("confirm", onWhole(run))]);
  await Promise.all([stdio.close(), http.close()]);
  return medians;
}
