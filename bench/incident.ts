// The demo's incident, from a metric on Kafka to the verdict in DataHub; then every route, tool and command on that side.
//   npm run bench -- incident
import { parseConfig } from "../src/config/load.ts";
import type { Pipeline } from "../src/demo/pipeline.ts";
import { openKafka } from "../src/events/kafka.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { timeCommands } from "./incident/commands.ts";
import { timeRoutes, timeTools } from "./incident/routes.ts";
import { startEstate } from "./support/estate.ts";
import { alarmFor, blamed, stalledPipelines } from "./support/incidents.ts";
import { drained, spread, timed } from "./support/timing.ts";

const INCIDENTS = 10;
/** The daemon's first incident, and one to warm up. */
const RAISED = INCIDENTS + 2;
const SPARE = 6;

const [broker, stalled] = await Promise.all([startKafka({ benchmark: true }), stalledPipelines(RAISED + SPARE)]);
const estate = await startEstate({ memories: 1000, sandbox: { kafka: broker.brokers, proposals: stalled.catalog } });
const settings = { ...estate.settings, ...stalled.settings };
const daemon = await spawnDaemon(settings);
const client = openKafka(parseConfig({ kafka: { brokers: broker.brokers } }));
const producer = client.kafka.producer();
await producer.connect();
await drained(estate);

async function incident(copy: number): Promise<void> {
  const pipeline = stalled.pipelines[copy] as Pipeline;
  await producer.send({ topic: "ModelMetrics_v1", messages: [{ value: alarmFor(pipeline) }] });
  await blamed(estate.gms, pipeline);
}

console.log(`The daemon's first incident: ${Math.round(await timed(() => incident(0)))} ms`);
console.table({ "metric to verdict in DataHub": await spread(INCIDENTS, (run) => incident(run + 1), 300) });
client.close();

const fixture = {
  estate,
  daemon,
  settings,
  blamed: stalled.pipelines.slice(0, RAISED),
  spare: stalled.pipelines.slice(RAISED),
};
await timeRoutes(fixture);
await timeTools(fixture);
await timeCommands(fixture);
await daemon.stop();
await estate.close();
await broker.stop();
