// The embedded daemon's peak memory from its first start; then the commands that only call it, against bare Node.
//   npm run bench -- footprint [--memories 1000] [--runs 20]
import { parseArgs } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { range } from "es-toolkit";
import pMap from "p-map";
import type { Pipeline } from "../src/demo/pipeline.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { entry, schema, table, upstreams, view } from "../test/support/catalog.ts";
import { quiet, spawnDaemon } from "../test/support/vigil.ts";
import { prose, randoms } from "./support/catalog.ts";
import { bareNode, command, mcpOnStdio, printAgainstFloor, type Timing } from "./support/commands.ts";
import { raiseIncident, stalledPipelines } from "./support/incidents.ts";
import { watchNewProcesses } from "./support/process-memory.ts";
import { until } from "./support/timing.ts";

const { values } = parseArgs({
  options: { memories: { type: "string", default: "1000" }, runs: { type: "string", default: "20" } },
});
const [memories, runs] = [Number(values.memories), Number(values.runs)];
const TARGET_MEGABYTES = 400;
const TOKEN = "a-token-for-the-benchmark";

const orders = table("orders");
const views = range(Math.ceil(memories / 10)).map((index) => table(`revenue_${index}`));
const definedAs = (sum: string): object[] =>
  views.map((urn, index) =>
    entry(urn, "viewProperties", view(`select id, ${sum} as total from orders where id > ${index} group by id`)),
  );
const stalled = await stalledPipelines(1);
const pipeline = stalled.pipelines[0] as Pipeline;
const columns = schema({ id: "INT", total: "INT" });
const gms = await startSandbox({
  proposals: [
    ...stalled.catalog,
    ...[orders, ...views].map((urn) => entry(urn, "schemaMetadata", columns)),
    ...views.map((urn) => entry(urn, "upstreamLineage", upstreams(orders))),
    ...definedAs("sum(total)"),
  ],
});
const settings = { datahub: { server: gms.url }, ...stalled.settings };

const peaks: Record<string, { megabytes: number; "against the target": number }> = {};
let watch = watchNewProcesses();
function note(stage: string): void {
  const megabytes = watch.peak();
  peaks[stage] = { megabytes, "against the target": +(megabytes / TARGET_MEGABYTES).toFixed(2) };
}

const first = await spawnDaemon(settings);
note("first start, on an empty folder");
const random = randoms(1);
const claim = (index: number) => ({
  title: prose(random, 5),
  text: prose(random, 40),
  dependsOn: [views[index % views.length] as string],
});
const [recorded] = await pMap(range(memories), (index) => first.call("record", claim(index)), { concurrency: 4 });
note(`then recording ${memories} memories`);
gms.ingest(definedAs("sum(total) / 100"));
await until(async () => (await first.call("status", {})).memories?.SUSPECT === memories, 200, 120_000);
await quiet(first.call);
note("then changing the SQL under all of them");
await raiseIncident(first.url, gms, pipeline);
note("then diagnosing an incident");
const agent = new Client({ name: "bench", version: "1" });
await agent.connect(new StreamableHTTPClientTransport(new URL(`${first.url}/mcp`)));
await agent.callTool({ name: "recall", arguments: { q: prose(random, 4) } });
await agent.close();
note("then a recall over MCP");
await first.stop();
watch.stop();

watch = watchNewProcesses();
const daemon = await spawnDaemon({ ...settings, http: { token: TOKEN } }, { folder: first.folder });
await quiet(daemon.call);
note("a second start, and its sweep");
watch.stop();
console.log(
  `Peak memory of the embedded daemon and its children, with no model. The target is ${TARGET_MEGABYTES} MB.`,
);
console.table(peaks);

const ways = { "--config": daemon.config, "--url": daemon.url };
const commands = [
  ["status"],
  ["memory", "list"],
  ["memory", "explain", recorded?.urn as string],
  ["guard", "list"],
  ["dead-letters", "list"],
];
const calls = Object.entries(ways).flatMap((way) =>
  commands.map(
    (args): Timing => [
      `vigil ${args.slice(0, 2).join(" ")} ${way[0]}`,
      runs,
      () => command([...args, ...way], { VIGIL_HTTP_TOKEN: TOKEN }),
    ],
  ),
);
const started: Client[] = [];
console.log("Commands that only call the daemon, in ms. The target is 3 times bare Node.");
await printAgainstFloor([
  ["floor: bare Node", runs, bareNode],
  ["vigil --help", runs, () => command(["--help"])],
  ...calls,
  ...Object.entries(ways).map(
    (way): Timing => [`vigil mcp ${way[0]}, to its first answer`, 5, async () => started.push(await mcpOnStdio(way))],
  ),
]);
await Promise.all([...started.map((client) => client.close()), daemon.stop()]);
await gms.close();
