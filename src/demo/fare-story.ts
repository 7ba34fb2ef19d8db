import { partition } from "es-toolkit";
import type { Answer } from "../api/endpoints.ts";
import { DAY_MS, dateOf } from "../base/dates.ts";
import { type DemoEnvironment, until } from "./environment.ts";
import { type MetricPoint, pipelineOn } from "./pipeline.ts";
import { type ShownDocument, type ShownTable, shownDocument, shownTable } from "./shown.ts";
import { generateTrips, stormDayOf } from "./trips.ts";

const STALLED_DAYS = 3;
const REPLAYED_DAYS = 7;

/** A report, and every table of the pipeline, as DataHub shows them. */
export interface ShownPipeline {
  report: ShownDocument;
  tables: ShownTable[];
}

export type FareStep =
  | { kind: "loaded"; model: string; trips: number; errors: MetricPoint[] }
  | ({ kind: "alarm"; diagnosis: Answer<"explainDiagnosis"> } & ShownPipeline)
  | { kind: "replayed"; replay: Answer<"replay"> }
  | ({ kind: "backfilled" } & ShownPipeline);

/** A model's error alarms twice in sixty days that end yesterday: once in a storm, and once when a table has stalled. */
export async function* fareStory({ gms, call, warehouse, send }: DemoEnvironment): AsyncGenerator<FareStep> {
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

  const showPipeline = (reportUrn: string) => (): ShownPipeline => ({
    report: shownDocument(gms, reportUrn),
    tables: Object.values(pipeline.tables).map((urn) => shownTable(gms, urn)),
  });
  let reportUrn = "";
  const spans = partition(errors, ({ asOf }) => asOf <= dateOf(stormDayOf(yesterday)));
  for (const [alarms, points] of spans.entries()) {
    await send(points);
    const { diagnoses } = await until(
      "a diagnosis",
      () => call("diagnoses", { model }),
      ({ total }) => total > alarms,
    );
    const diagnosis = await call("explainDiagnosis", { id: diagnoses[0]?.id ?? "" });
    reportUrn = diagnosis.reportUrn;
    const shown = await until("the verdict to reach DataHub", showPipeline(reportUrn), ({ report, tables }) => {
      const culprit = tables.find(({ urn }) => urn === diagnosis.culpritUrn);
      const written = culprit ? [culprit.tags, culprit.notes, culprit.incidents, culprit.guards] : [];
      return report.status && written.every((some) => some.length > 0);
    });
    yield { kind: "alarm", diagnosis, ...shown };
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
    showPipeline(reportUrn),
    ({ report, tables }) => !report.published && tables.every(isClear),
  );
  yield { kind: "backfilled", ...shown };
}
