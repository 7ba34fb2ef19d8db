import { digest } from "../base/digest.ts";
import type { Alert } from "../events/event.ts";
import { type Case, isoOf, newCase } from "../incidents/case.ts";
import type { Sql } from "../ledger/ledger.ts";

/** Everything heard about one alert, whatever the order of its notices. */
export interface Heard {
  /** `fingerprint@start`. */
  event: string;
  metric: string;
  at: number;
  value: number | null;
  fired: boolean;
  resolvedAt: number | null;
  caseId: string | null;
}

const TOGETHER_MS = 5 * 60_000;
/** Not every receiver is told of resolutions, so an alert does not stand for others for ever. */
const STANDING_MS = 24 * 3_600_000;
const REMEMBERED = 5000;

export async function insertAlerts(sql: Sql, alerts: Alert[]): Promise<void> {
  if (alerts.length === 0) return;
  await sql.query(
    `insert into alerts (model, event, metric, at, value, fired, resolved_at)
     select "modelUrn", "eventId", min(metric), min(timestamp), max(value) filter (where firing), bool_or(firing),
       case when not bool_and(firing) then $2::float8 end
     from json_to_recordset($1) alert ("modelUrn" text, "eventId" text, metric text, timestamp float8, value float8, firing bool)
     group by 1, 2 order by 1, 2
     on conflict (model, event) do update set fired = alerts.fired or excluded.fired, received_at = now(),
       value = coalesce(alerts.value, excluded.value), resolved_at = coalesce(alerts.resolved_at, excluded.resolved_at)`,
    [JSON.stringify(alerts), Date.now()],
  );
}

export async function loadAlerts(sql: Sql, model: string): Promise<Heard[]> {
  const latestFirst = await sql.query<Heard>(
    `select event, metric, at, value, fired, resolved_at as "resolvedAt", case_id as "caseId" from alerts
     where model = $1 and fired order by at desc, event desc limit $2`,
    [model, REMEMBERED],
  );
  return latestFirst.reverse();
}

export async function saveAlertCases(sql: Sql, model: string, alerts: Heard[]): Promise<void> {
  if (alerts.length === 0) return;
  await sql.query(
    `update alerts set case_id = given.id from unnest($2::text[], $3::text[]) given (event, id)
     where model = $1 and alerts.event = given.event and case_id is null`,
    [model, alerts.map(({ event }) => event), alerts.map(({ caseId }) => caseId)],
  );
}

const fingerprintOf = ({ event }: Heard): string => event.slice(0, event.lastIndexOf("@"));

/** One rule fires once for each replica or region. The same fingerprint starts again only after it has resolved. */
function accompanies(alert: Heard, other: Heard): boolean {
  if (alert.metric !== other.metric || fingerprintOf(alert) === fingerprintOf(other)) return false;
  return Math.abs(alert.at - other.at) <= (other.resolvedAt === null ? STANDING_MS : TOGETHER_MS);
}

/** Gives every alert a case, and says what each case that `alerts` starts or ends should be. Oldest first. */
export function groupAlerts(model: string, heard: Heard[], now: number): { alerts: Heard[]; cases: Case[] } {
  const alerts = heard.map((alert) => ({ ...alert }));
  for (const alert of alerts) {
    alert.caseId ??=
      alerts.findLast((other) => other.caseId && accompanies(alert, other))?.caseId ?? digest([model, alert.event]);
  }
  const cases = new Map<string, Case>();
  for (const { caseId, metric, value, at, resolvedAt } of alerts) {
    const id = caseId as string;
    const trigger = { kind: "alert", at: isoOf(at), metric, value, limits: null } as const;
    const found = cases.get(id) ?? { ...newCase(id, model, trigger, isoOf(Math.min(at, now))), recoveredAt: 0 };
    const recoveredAt =
      found.recoveredAt === null || resolvedAt === null ? null : Math.max(found.recoveredAt, resolvedAt);
    cases.set(id, { ...found, recoveredAt });
  }
  return { alerts, cases: [...cases.values()] };
}
