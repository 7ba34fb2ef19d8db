import { DAY_MS, dateOf } from "../base/dates.ts";
import { type AlarmStep, raiseAlarm } from "./alarm.ts";
import type { DemoEnvironment } from "./environment.ts";
import type { MetricPoint } from "./pipeline.ts";
import { ridePipelineOn, STAGING_SQL } from "./rides.ts";
import { generateTrips } from "./trips.ts";

const DEPLOYER = "urn:li:corpuser:deploy-bot";
const DAYS = 35;

export type DeployStep = { kind: "deployed"; model: string; table: string; errors: MetricPoint[] } | AlarmStep;

/** A deploy changes a column's unit and rebuilds its table in full, so that no day looks different from the others. */
export async function* deployStory(environment: DemoEnvironment): AsyncGenerator<DeployStep> {
  const { gms, warehouse, send } = environment;
  const yesterday = Math.floor(Date.now() / DAY_MS) - 1;
  const pipeline = ridePipelineOn(warehouse);
  await pipeline.create(generateTrips(yesterday, 2).filter(([, at]) => at >= dateOf(yesterday - DAYS + 1)));
  gms.ingest([...pipeline.catalog, ...(await pipeline.build(STAGING_SQL.inMiles))]);
  const healthy = (await pipeline.errors()).slice(0, -1);
  await send(healthy);

  gms.ingest(await pipeline.build(STAGING_SQL.inKilometres), DEPLOYER);
  await gms.settle();
  // Yesterday's rides are scored now, with the features as the deploy has left them.
  const bad = (await pipeline.errors()).slice(-1).map((point) => ({ ...point, timestamp: new Date().toISOString() }));
  yield { kind: "deployed", model: pipeline.model, table: pipeline.tables.staging_rides, errors: [...healthy, ...bad] };
  yield await raiseAlarm(environment, pipeline, bad);
}
