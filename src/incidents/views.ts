import { NotFoundError } from "../base/errors.ts";
import { metricsOf, pointsAround } from "../metrics/points.ts";
import type { Point } from "../metrics/regressions.ts";
import type { DiagnosisRow, Input, Output } from "./api.ts";
import { type Case, type CaseServices, isoOf, type Stored } from "./case.ts";
import { chooseMetric } from "./replay.ts";
import { filingOf } from "./rows.ts";

const CHART_POINTS = 250;
const REPLAY_POINTS = 20_000;

const pointView = ({ at, value, asOf }: Point): Output<"metricPoints">["points"][number] => ({
  timestamp: isoOf(at),
  value,
  asOf,
});

export async function listDiagnoses(
  { ledger }: CaseServices,
  { model, status, limit, offset }: Input<"diagnoses">,
): Promise<Output<"diagnoses">> {
  const from = `from cases where status = coalesce($2, status) and ($1::text is null or concerns @> array[$1])`;
  const [counted] = await ledger.query<{ total: number }>(`select count(*)::int as total ${from}`, [model, status]);
  const rows = await ledger.query<{ listed: DiagnosisRow }>(
    `select listed ${from} order by at desc, id limit $3 offset $4`,
    [model, status, limit, offset],
  );
  return { total: counted?.total ?? 0, diagnoses: rows.map(({ listed }) => listed) };
}

export async function explainDiagnosis(
  { ledger }: CaseServices,
  { id }: Input<"explainDiagnosis">,
): Promise<Output<"explainDiagnosis">> {
  const [stored] = await ledger.query<Stored<Case>>(
    "select body from cases where (id = $1 or report = $1 or concerns @> array[$1]) and status is not null order by at desc, id limit 1",
    [id],
  );
  const outcome = stored?.body.outcome;
  if (!outcome) throw new NotFoundError(`there is no diagnosis ${id}`);
  const { subjectUrn, trigger } = stored.body;
  const around = { at: Date.parse(trigger.at), before: CHART_POINTS, after: CHART_POINTS };
  const points = trigger.metric === null ? [] : await pointsAround(ledger, subjectUrn, trigger.metric, around);
  return {
    ...outcome.diagnosis,
    ...filingOf(stored.body, outcome),
    incidents: outcome.incidents,
    points: points.map(pointView),
  };
}

export async function metricPoints(
  { ledger, config }: CaseServices,
  { model, metric: named, to }: Input<"metricPoints">,
): Promise<Output<"metricPoints">> {
  const [regressed] = await ledger.query<{ metric: string }>(
    `select listed #>> '{trigger,metric}' as metric from cases
     where concerns @> array[$1] and listed #>> '{trigger,kind}' = 'metric' order by at desc limit 1`,
    [model],
  );
  const metric = named ?? regressed?.metric ?? chooseMetric(config.metrics, model, await metricsOf(ledger, model));
  if (metric === null) return { metric, points: [] };
  // A point may be sent some days after the date that it speaks of.
  const at = to === undefined ? Number.MAX_SAFE_INTEGER : Date.parse(to) + config.diagnosis.history;
  const points = await pointsAround(ledger, model, metric, { at, before: REPLAY_POINTS, after: 0 });
  return { metric, points: points.map(pointView) };
}
