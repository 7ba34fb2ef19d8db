import type { Answer } from "../api/endpoints.ts";
import { type DemoEnvironment, until } from "./environment.ts";
import type { MetricPoint } from "./pipeline.ts";
import { type ShownPipeline, shownPipeline } from "./shown.ts";

export type AlarmStep = { kind: "alarm"; diagnosis: Answer<"explainDiagnosis"> } & ShownPipeline;

/** Sends points of which one is beyond the limit, and waits until DataHub shows the daemon's verdict. */
export async function raiseAlarm(
  { gms, call, send }: DemoEnvironment,
  { model, tables }: { model: string; tables: Record<string, string> },
  points: MetricPoint[],
): Promise<AlarmStep> {
  const earlier = await call("diagnoses", { model });
  await send(points);
  const { diagnoses } = await until(
    "a diagnosis",
    () => call("diagnoses", { model }),
    ({ total }) => total > earlier.total,
  );
  const diagnosis = await call("explainDiagnosis", { id: diagnoses[0]?.id ?? "" });
  const shown = await until(
    "the verdict to reach DataHub",
    () => shownPipeline(gms, diagnosis.reportUrn, Object.values(tables)),
    (now) => {
      const culprit = now.tables.find(({ urn }) => urn === diagnosis.culpritUrn);
      const written = culprit ? [culprit.tags, culprit.notes, culprit.incidents, culprit.guards] : [];
      return now.report.status && written.every((some) => some.length > 0);
    },
  );
  return { kind: "alarm", diagnosis, ...shown };
}
