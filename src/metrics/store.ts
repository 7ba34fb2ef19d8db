import { digest } from "../base/digest.ts";
import type { Alert, MetricPoint } from "../events/event.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { AlertState } from "./alerts.ts";
import { BASELINE_POINTS } from "./limits.ts";
import { normalSpans, type Point, type Regression } from "./regressions.ts";

// All ledger SQL for metric points, alerts and regressions.

/** The regressions of each of a model's metrics, oldest first. DataHub has a copy. */
export type MetricState = { metric: string; regressions: Regression[] }[];

const REMEMBERED_ALERTS = 5000;
const COLUMNS = `at, value, as_of as "asOf"`;
const IN_ORDER = `order by at, "asOf", value`;
const MERGE_ALERTS = `on conflict (model, event) do update set fired = alerts.fired or excluded.fired, received_at = now(),
  value = coalesce(alerts.value, excluded.value), resolved_at = coalesce(alerts.resolved_at, excluded.resolved_at)`;

/** A point that the ledger already has, by its time and value or by its sender's id, changes nothing. */
export async function insertPoints(sql: Sql, points: MetricPoint[]): Promise<void> {
  if (points.length === 0) return;
  const rows = points.map(({ modelUrn, metric, timestamp, value, asOf, eventId }) => ({
    model: modelUrn,
    metric,
    at: timestamp,
    value,
    as_of: asOf,
    event: eventId && digest(eventId),
  }));
  await sql.query(
    `insert into metric_points (model, metric, at, value, as_of, event)
     select * from json_to_recordset($1) point (model text, metric text, at float8, value float8, as_of text, event text)
     order by 1, 2, 3, 4 on conflict do nothing`,
    [JSON.stringify(rows)],
  );
}

/** For each metric with points that have not been judged, their ids and the earliest time among them. */
export function unjudgedOf(sql: Sql, model: string): Promise<{ metric: string; since: number; ids: string[] }[]> {
  return sql.query(
    `select metric, min(at) as since, array_agg(id::text) as ids from metric_points
     where model = $1 and not judged group by metric order by metric`,
    [model],
  );
}

export async function markJudged(sql: Sql, model: string, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await sql.query(
    "update metric_points set judged = true where model = $1 and not judged and id in (select unnest($2::bigint[]))",
    [model, ids],
  );
}

/** What `scan` needs: every point from `since` on, those just before, and enough normal ones for a baseline. */
export function pointsToScan(
  sql: Sql,
  model: string,
  metric: string,
  since: number,
  known: Regression[],
): Promise<Point[]> {
  const spans = normalSpans(known, since);
  const series = `select ${COLUMNS} from metric_points where model = $1 and metric = $2`;
  return sql.query(
    `(${series} and at >= $3) union (${series} and at < $3 order by at desc limit $6)
     union (select normal.* from unnest($4::float8[], $5::float8[]) span (start, until),
       lateral (${series} and at >= start and at < until order by at desc limit $6) normal order by at desc limit $6)
     ${IN_ORDER}`,
    [model, metric, since, spans.map(([from]) => from), spans.map(([, until]) => until), BASELINE_POINTS],
  );
}

/** Up to `before` points before a time, and up to `after` from it on. */
export function pointsAround(
  sql: Sql,
  model: string,
  metric: string,
  { at, before, after }: { at: number; before: number; after: number },
): Promise<Point[]> {
  const series = `select ${COLUMNS} from metric_points where model = $1 and metric = $2`;
  return sql.query(
    `(${series} and at < $3 order by at desc limit $4) union all (${series} and at >= $3 order by at limit $5) ${IN_ORDER}`,
    [model, metric, at, before, after],
  );
}

export async function metricsOf(sql: Sql, model: string): Promise<string[]> {
  const query = "select distinct metric from metric_points where model = $1 order by metric";
  return (await sql.query<{ metric: string }>(query, [model])).map(({ metric }) => metric);
}

export async function insertAlerts(sql: Sql, alerts: Alert[]): Promise<void> {
  if (alerts.length === 0) return;
  await sql.query(
    `insert into alerts (model, event, metric, at, value, fired, resolved_at)
     select "modelUrn", "eventId", min(metric), min(timestamp), max(value) filter (where firing), bool_or(firing),
       case when not bool_and(firing) then $2::float8 end
     from json_to_recordset($1) alert ("modelUrn" text, "eventId" text, metric text, timestamp float8, value float8, firing bool)
     group by 1, 2 order by 1, 2 ${MERGE_ALERTS}`,
    [JSON.stringify(alerts), Date.now()],
  );
}

/** Files the points and alerts that were sent under a name with those of the model that it stands for. */
export async function moveToModel(sql: Sql, name: string, model: string): Promise<void> {
  await sql.query(
    `with points as (delete from metric_points where model = $1 returning *)
     insert into metric_points (model, metric, at, value, as_of, event, received_at)
     select $2, metric, at, value, as_of, event, received_at from points order by 2, 3, 4 on conflict do nothing`,
    [name, model],
  );
  await sql.query(
    `with named as (delete from alerts where model = $1 returning *)
     insert into alerts (model, event, metric, at, value, fired, resolved_at)
     select $2, event, metric, at, value, fired, resolved_at from named order by 2 ${MERGE_ALERTS}`,
    [name, model],
  );
}

export async function loadAlerts(sql: Sql, model: string): Promise<AlertState[]> {
  const latestFirst = await sql.query<AlertState>(
    `select event, metric, at, value, fired, resolved_at as "resolvedAt", case_id as "alarmId" from alerts
     where model = $1 and fired order by at desc, event desc limit $2`,
    [model, REMEMBERED_ALERTS],
  );
  return latestFirst.reverse();
}

export async function saveAlertGroups(sql: Sql, model: string, alerts: AlertState[]): Promise<void> {
  if (alerts.length === 0) return;
  await sql.query(
    `update alerts set case_id = given.id from unnest($2::text[], $3::text[]) given (event, id)
     where model = $1 and alerts.event = given.event and case_id is null`,
    [model, alerts.map(({ event }) => event), alerts.map(({ alarmId }) => alarmId)],
  );
}

export async function loadState(sql: Sql, model: string): Promise<{ body: MetricState; revision: number } | undefined> {
  const query = "select body, revision from metric_states where model = $1";
  return (await sql.query<{ body: MetricState; revision: number }>(query, [model]))[0];
}

/** Saves the state if its revision is still the one given, which is 0 for none. Returns whether it did. */
export async function replaceState(sql: Sql, model: string, body: MetricState, revision: number): Promise<boolean> {
  const saved = await sql.query(
    `insert into metric_states (model, body) values ($1, $2)
     on conflict (model) do update set body = $2, revision = $3 + 1 where metric_states.revision = $3 returning model`,
    [model, JSON.stringify(body), revision],
  );
  return saved.length > 0;
}

export async function modelsWithState(sql: Sql): Promise<string[]> {
  return (await sql.query<{ model: string }>("select model from metric_states")).map(({ model }) => model);
}

export async function deleteStates(sql: Sql, models: string[]): Promise<void> {
  await sql.query("delete from metric_states where model = any ($1)", [models]);
}

/** The models with points or alerts from the last day that have not been judged. */
export async function unjudgedModels(sql: Sql): Promise<string[]> {
  const lately = "received_at > now() - interval '1 day'";
  const rows = await sql.query<{ model: string }>(
    `select model from metric_points where not judged and ${lately}
     union select model from alerts where fired and case_id is null and ${lately}`,
  );
  return rows.map(({ model }) => model);
}

export async function pruneMetrics(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from metric_points where received_at < $1", [before]);
  await sql.query("delete from alerts where received_at < $1", [before]);
}
