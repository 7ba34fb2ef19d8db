import { NotFoundError } from "../../base/errors.ts";
import type { Point } from "../../metrics/regressions.ts";
import { metricsOf, pointsAround } from "../../metrics/store.ts";
import type { Input, Output } from "../api.ts";
import { isoOf } from "../investigation.ts";
import { currentDiagnosisOf, filingOf } from "../investigation-views.ts";
import { chooseMetric } from "../replay.ts";
import type { IncidentServices } from "../services.ts";
import { findInvestigation, lastRegressedMetric, listInvestigations } from "../store.ts";

// The read-only operations on diagnoses and metric points.

const CHART_POINTS = 250;
const REPLAY_POINTS = 20_000;

const pointView = ({ at, value, asOf }: Point): Output<"metricPoints">["points"][number] => ({
  timestamp: isoOf(at),
  value,
  asOf,
});

export async function listDiagnoses(
  { ledger }: IncidentServices,
  input: Input<"diagnoses">,
): Promise<Output<"diagnoses">> {
  const { total, items } = await listInvestigations(ledger, input);
  return { total, diagnoses: items };
}

export async function explainDiagnosis(
  { ledger }: IncidentServices,
  { id }: Input<"explainDiagnosis">,
): Promise<Output<"explainDiagnosis">> {
  const investigation = await findInvestigation(ledger, id);
  const outcome = investigation?.outcome;
  if (!outcome) throw new NotFoundError(`there is no diagnosis ${id}`);
  const { subjectUrn, trigger } = investigation;
  const around = { at: Date.parse(trigger.at), before: CHART_POINTS, after: CHART_POINTS };
  const points = trigger.metric === null ? [] : await pointsAround(ledger, subjectUrn, trigger.metric, around);
  return {
    ...currentDiagnosisOf(outcome),
    ...filingOf(investigation, outcome),
    incidents: outcome.incidents,
    earlierIncidents: investigation.earlierIncidents,
    points: points.map(pointView),
  };
}

export async function metricPoints(
  { ledger, config, modelNames }: IncidentServices,
  { model, metric: named, to }: Input<"metricPoints">,
): Promise<Output<"metricPoints">> {
  const metric =
    named ??
    (await lastRegressedMetric(ledger, model)) ??
    chooseMetric(await modelNames.settingsFor(model), model, await metricsOf(ledger, model));
  if (metric === null) return { metric, points: [] };
  // A point may be sent some days after the date that it speaks of.
  const at = to === undefined ? Number.MAX_SAFE_INTEGER : Date.parse(to) + config.diagnosis.history;
  const points = await pointsAround(ledger, model, metric, { at, before: REPLAY_POINTS, after: 0 });
  return { metric, points: points.map(pointView) };
}
