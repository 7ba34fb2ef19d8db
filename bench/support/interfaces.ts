import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { request } from "undici";
import { type spawnDaemon, VIGIL, vigil } from "../../test/support/vigil.ts";
import { CHAIN, prose, randoms, tableUrn } from "./catalog.ts";
import { type Estate, memoryUrn } from "./estate.ts";
import { type Spread, spread } from "./timing.ts";

type Daemon = Awaited<ReturnType<typeof spawnDaemon>>;

/** Times each way of calling the daemon, beside the floors that they cannot go below. */
export async function timeInterfaces(estate: Estate, { call, url, config }: Daemon): Promise<Record<string, Spread>> {
  const random = randoms(7);
  const question = (): { q: string } => ({ q: prose(random, 4) });
  const deepTable = (): string => tableUrn(Math.floor((random() * estate.tables) / CHAIN) * CHAIN + CHAIN - 1);
  const memory = (): { urn: string } => ({ urn: memoryUrn(Math.floor(random() * estate.tables)) });
  const claim = () => ({ title: prose(random, 5), text: prose(random, 40), dependsOn: [deepTable()] });
  const get = async (address: string): Promise<unknown> => (await request(address)).body.text();
  const [stdio, http] = [new Client({ name: "bench", version: "1" }), new Client({ name: "bench", version: "1" })];
  await stdio.connect(
    new StdioClientTransport({ command: process.execPath, args: [VIGIL, "mcp", "--config", config] }),
  );
  await http.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  const recorded: string[] = [];

  const calls: [name: string, runs: number, work: (run: number) => Promise<unknown>][] = [
    ["floor: GET /healthz", 200, () => get(`${url}/healthz`)],
    [
      "floor: one GMS read",
      200,
      () => get(`${estate.gms.url}/openapi/v3/entity/dataset/${encodeURIComponent(deepTable())}`),
    ],
    ["HTTP recall", 200, () => call("recall", question())],
    ["HTTP recall by asset", 200, () => call("recall", { asset: deepTable() })],
    ["HTTP explain", 200, () => call("explain", memory())],
    ["HTTP list", 50, () => call("list", {})],
    ["HTTP list, searching", 50, () => call("list", { q: prose(random, 1) })],
    ["HTTP validate one table", 50, () => call("validate", { asset: deepTable() })],
    ["HTTP status", 50, () => call("status", {})],
    ["HTTP /metrics", 50, () => get(`${url}/metrics`)],
    ["MCP recall, stdio", 100, () => stdio.callTool({ name: "recall", arguments: question() })],
    ["MCP recall, HTTP", 100, () => http.callTool({ name: "recall", arguments: question() })],
    ["MCP explain_memory, HTTP", 100, () => http.callTool({ name: "explain_memory", arguments: memory() })],
    ["MCP memory_ledger, HTTP", 50, () => http.callTool({ name: "memory_ledger", arguments: {} })],
    ["floor: bare node", 10, () => promisify(execFile)(process.execPath, ["-e", ""])],
    ["vigil --help", 10, () => vigil(["--help"])],
    ["vigil memory recall", 10, () => vigil(["memory", "recall", question().q, "--config", config])],
    ["vigil memory list", 10, () => vigil(["memory", "list", "--config", config])],
    ["HTTP record", 100, async () => recorded.push((await call("record", claim())).urn)],
    ["HTTP forget", 100, (run) => call("forget", { urn: recorded[run] as string })],
  ];
  const rows: Record<string, Spread> = {};
  for (const [name, runs, work] of calls) rows[name] = await spread(runs, work);
  await Promise.all([stdio.close(), http.close()]);
  return rows;
}
