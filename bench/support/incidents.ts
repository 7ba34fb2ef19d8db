import { join } from "node:path";
import { range } from "es-toolkit";
import { request } from "undici";
import { DAY_MS, dateOf } from "../../src/base/dates.ts";
import { MAPE_LIMIT } from "../../src/demo/environment.ts";
import { type Pipeline, pipelineOn } from "../../src/demo/pipeline.ts";
import { shownTable } from "../../src/demo/shown.ts";
import { generateTrips } from "../../src/demo/trips.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import type { Sandbox } from "../../src/sandbox/server.ts";
import { shown } from "../../test/support/catalog.ts";
import { scratchFolder } from "../../test/support/vigil.ts";
import { until } from "./timing.ts";

export const YESTERDAY = Math.floor(Date.now() / DAY_MS) - 1;

/** Copies of the demo's pipeline, each with its staging table stalled, and a daemon's settings for them. */
export async function stalledPipelines(
  count: number,
): Promise<{ pipelines: Pipeline[]; catalog: object[]; settings: object }> {
  const warehouse = await openSqlite(join(scratchFolder(), "taxi.db"));
  const trips = generateTrips(YESTERDAY);
  const pipelines = range(count).map((copy) => pipelineOn(warehouse, `p${copy}_`));
  for (const pipeline of pipelines) {
    await pipeline.create(trips);
    await pipeline.loadThrough(YESTERDAY - 3);
  }
  await warehouse.close();
  const settings = { warehouses: [warehouse.settings], metrics: { rules: [{ metric: "mape", above: MAPE_LIMIT }] } };
  return { pipelines, catalog: pipelines.flatMap(({ catalog }) => catalog), settings };
}

export function alarmFor({ model }: Pipeline): string {
  return JSON.stringify({
    modelUrn: model,
    metric: "mape",
    value: 2 * MAPE_LIMIT,
    timestamp: new Date().toISOString(),
    asOf: dateOf(YESTERDAY),
  });
}

/** Waits for the culprit's tag, and then for its incident. */
export async function blamed(gms: Sandbox, { tables }: Pipeline): Promise<void> {
  await until(() => shown(gms, tables.staging_trips).tags.includes("vigil.rootCause"), 2, 120_000);
  await until(() => shownTable(gms, tables.staging_trips).incidents.length > 0, 20, 120_000);
}

/** Posts a point above the threshold, and waits until DataHub shows the culprit's tag and incident. */
export async function raiseIncident(url: string, gms: Sandbox, pipeline: Pipeline): Promise<void> {
  const answer = await request(`${url}/api/metrics`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: alarmFor(pipeline),
  });
  await answer.body.dump();
  await blamed(gms, pipeline);
}
