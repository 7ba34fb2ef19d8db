import { digest } from "../base/digest.ts";
import type { Alarm } from "./alarm.ts";

/** Everything known about one alert, whatever the order of its notices. */
export interface AlertState {
  /** `fingerprint@start`. */
  event: string;
  metric: string;
  at: number;
  value: number | null;
  fired: boolean;
  resolvedAt: number | null;
  /** The group that it belongs to. Null until it has been judged. */
  alarmId: string | null;
}

const TOGETHER_MS = 5 * 60_000;
/** Not every sender reports a resolution, so an unresolved alert groups later ones only for this long. */
const STANDING_MS = 24 * 3_600_000;

const fingerprintOf = ({ event }: AlertState): string => event.slice(0, event.lastIndexOf("@"));

/** Whether two alerts are one rule firing for different replicas or regions. A repeated fingerprint is a new firing. */
function accompanies(alert: AlertState, other: AlertState): boolean {
  if (alert.metric !== other.metric || fingerprintOf(alert) === fingerprintOf(other)) return false;
  return Math.abs(alert.at - other.at) <= (other.resolvedAt === null ? STANDING_MS : TOGETHER_MS);
}

/** Puts every alert in a group, and gives each group as an alarm. `known` is sorted oldest first. */
export function groupAlerts(model: string, known: AlertState[]): { alerts: AlertState[]; alarms: Alarm[] } {
  const alerts = known.map((alert) => ({ ...alert }));
  const alarms = new Map<string, Alarm>();
  for (const alert of alerts) {
    alert.alarmId ??=
      alerts.findLast((other) => other.alarmId && accompanies(alert, other))?.alarmId ?? digest([model, alert.event]);
    const { alarmId: id, metric, value, at, resolvedAt } = alert;
    const trigger = { at, value, asOf: null };
    const first: Alarm = { id, kind: "alert", metric, trigger, limits: null, from: at, recoveredAt: 0, badPoints: [] };
    const alarm = alarms.get(id) ?? first;
    const recoveredAt =
      alarm.recoveredAt === null || resolvedAt === null ? null : Math.max(alarm.recoveredAt, resolvedAt);
    alarms.set(id, { ...alarm, recoveredAt });
  }
  return { alerts, alarms: [...alarms.values()] };
}
