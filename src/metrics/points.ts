import { digest } from "../base/digest.ts";
import type { MetricPoint } from "../events/event.ts";
import type { Sql } from "../ledger/ledger.ts";
import { BASELINE_POINTS } from "./limits.ts";
import { normalSpans, type Point, type Regression } from "./regressions.ts";

const COLUMNS = `at, value, as_of as "asOf"`;
const IN_ORDER = `order by at, "asOf", value`;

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
