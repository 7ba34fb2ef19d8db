import { range } from "es-toolkit";
import pMap from "p-map";
import { DAY_MS } from "../../src/base/dates.ts";
import { pipelineOn } from "../../src/demo/pipeline.ts";
import { generateTrips } from "../../src/demo/trips.ts";
import { entry } from "../support/catalog.ts";
import { randomFor } from "./random.ts";
import { waitFor } from "./wait-for.ts";

export const UNKNOWN_MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,never_ingested,PROD)";

/** What happens to each pipeline, at fractions of the stream's length. Only `watched` is guarded beforehand. */
const SCENARIOS = {
  stalled: { 0.1: "stall", 0.3: "alarm" },
  late: { 0.55: "stall", 0.7: "alarm" },
  mended: { 0: "stall", 0.02: "alarm", 0.7: "backfill" },
  watched: { 0: "stall", 0.4: "backfill", 0.8: "stall" },
  sound: { 0.45: "alarm" },
};

/** Recording needs GMS, so it waits out an outage of any length. */
async function record({ replicas, seconds }, dependency) {
  const memory = { title: "A lesson", text: `Something about ${dependency}`, dependsOn: [dependency] };
  return (await waitFor("a memory to be recorded", () => replicas.call("record", memory), (seconds + 150) * 1000)).urn;
}

const recordAll = (harness, memories) =>
  pMap(memories, async (memory) => harness.catalog.follow(memory, await record(harness, memory.dependency)), {
    concurrency: 4,
  });

/** Two models read each pipeline's mart, and one memory rests on it. */
async function addPipeline(harness, name, random) {
  const { gms, warehouse, topics, replicas } = harness;
  const yesterday = Math.floor(Date.now() / DAY_MS) - 1;
  const pipeline = pipelineOn(warehouse, `${name}_`);
  const models = [pipeline.model, pipeline.model.replace("fare_model", "eta_model")];
  gms.ingest(pipeline.catalog);
  gms.ingest([entry(models[1], "mlModelProperties", gms.entity(models[0]).mlModelProperties)]);
  await pipeline.create(generateTrips(yesterday).filter(([id]) => id % 3 === 0));
  await pipeline.loadThrough(yesterday);
  const memory = await record(harness, pipeline.tables.mart_daily_fares);
  if (name === "watched") await waitFor("guards", () => replicas.call("watch", { urn: pipeline.model }));
  const state = { ...pipeline, name, models, memory, stalls: 0, stalled: false, alarmed: false };
  harness.pipelines.push(state);
  const actions = {
    stall() {
      Object.assign(state, { stalled: true, stalls: state.stalls + 1 });
      return pipeline.loadThrough(yesterday - 4);
    },
    backfill() {
      state.stalled = false;
      return pipeline.loadThrough(yesterday);
    },
    alarm() {
      state.alarmed = true;
      const points = models.flatMap((model) => pointsOf(model, [0.02, 0.02, 0.09, 0.08, 0.09]));
      return topics.sendMetrics(random.shuffled([...points, ...points]));
    },
  };
  return Object.entries(SCENARIOS[name]).map(([at, act]) => ({ at: Number(at), run: actions[act] }));
}

function pointsOf(modelUrn, values) {
  const timeOf = (n) => new Date(Date.now() - (values.length - n) * 60_000).toISOString();
  return values.map((value, n) => ({ modelUrn, metric: "mape", value, timestamp: timeOf(n) }));
}

/** Records the memories, and returns the steps of the stream. `at` is a fraction of its length. */
export async function prepareWorkload(harness, { seed, tables: count, changes }) {
  const { catalog, topics } = harness;
  const random = randomFor(seed, 0);
  await recordAll(harness, catalog.addTables(count));
  const tables = [...catalog.tables];
  // Any later change to a table hides the loss of an earlier one. This table is left for a fault to change once.
  await recordAll(harness, catalog.addTable());
  harness.quietTable = catalog.tables.at(-1);
  const scenarios = await pMap(Object.keys(SCENARIOS), (name) => addPipeline(harness, name, randomFor(seed, 1)), {
    concurrency: 1,
  });
  const edits = range(changes).map(() => {
    const [table, kind] = [random.pick(tables), random.next()];
    return { at: random.next(), run: () => catalog.change(table, kind) };
  });
  const deletions = range(2).map(() => {
    const table = random.pick(tables);
    return { at: random.next(), run: () => catalog.hardDelete(table) };
  });
  // A memory that was acknowledged must be watched from that moment, whatever became of the replica that took it.
  const lateMemories = range(6).map(() => ({
    at: random.next(),
    async run() {
      const memories = catalog.addTable();
      await recordAll(harness, memories);
      catalog.change(memories[0].on, "drop");
    },
  }));
  const unknownModelPoints = { at: random.next(), run: () => topics.sendMetrics(pointsOf(UNKNOWN_MODEL, [0.5, 0.6])) };
  return [...scenarios.flat(), ...edits, ...deletions, ...lateMemories, unknownModelPoints];
}
