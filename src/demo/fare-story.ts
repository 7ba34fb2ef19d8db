import { partition } from "es-toolkit";
import type { Answer } from "../api/endpoints.ts";
import { DAY_MS, dateOf } from "../base/dates.ts";
import { type AlarmStep, raiseAlarm } from "./alarm.ts";
import { type DemoEnvironment, until } from "./environment.ts";
import { type MetricPoint, pipelineOn } from "./pipeline.ts";
import { type ShownPipeline, type ShownTable, shownPipeline } from "./shown.ts";
import { generateTrips, stormDayOf } from "./trips.ts";

const STALLED_DAYS = 3;
const REPLAYED_DAYS = 7;

export type FareStep =
  | { kind: "loaded"; model: string; trips: number; errors: MetricPoint[] }
  | AlarmStep
  | { kind: "replayed"; replay: Answer<"replay"> }
  | ({ kind: "backfilled" } & ShownPipeline);

/** A model's error alarms twice in sixty days that end yesterday: once in a storm, and once when a table has stalled. */
export async function* fareStory(environment: DemoEnvironment): AsyncGenerator<FareStep> {
  const { gms, call, warehouse } = environment;
  const yesterday = Math.floor(Date.now() / DAY_MS) - 1;
  const pipeline = pipelineOn(warehouse);
  const { model } = pipeline;
  const trips = generateTrips(yesterday);
  gms.ingest(pipeline.catalog);
  await pipeline.create(trips);
  await pipeline.loadThrough(yesterday - STALLED_DAYS);
  const errors = await pipeline.errors();
  await gms.settle();
  yield { kind: "loaded", model, trips: trips.length, errors };

  let reportUrn = "";
  for (const points of partition(errors, ({ asOf }) => asOf <= dateOf(stormDayOf(yesterday)))) {
    const alarm = await raiseAlarm(environment, pipeline, points);
    reportUrn = alarm.diagnosis.reportUrn;
    yield alarm;
  }

  const days = { from: dateOf(yesterday - REPLAYED_DAYS + 1), to: dateOf(yesterday) };
  yield { kind: "replayed", replay: await call("replay", { model, ...days }) };

  await pipeline.loadThrough(yesterday);
  const isClear = ({ tags, notes, incidents, guards }: ShownTable): boolean =>
    tags.length + notes.length === 0 &&
    incidents.every((state) => state === "RESOLVED") &&
    guards.every(({ result }) => result === "SUCCESS");
  const shown = await until(
    "the blame to lift",
    () => shownPipeline(gms, reportUrn, Object.values(pipeline.tables)),
    ({ report, tables }) => !report.published && tables.every(isClear),
  );
  yield { kind: "backfilled", ...shown };
}
