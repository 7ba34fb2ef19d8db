import { digest } from "../base/digest.ts";
import type { Limits } from "./limits.ts";
import type { Point, Regression } from "./regressions.ts";

/** The current state of one metric's regression, or of one group of alerts. Times are milliseconds since 1970. */
export interface Alarm {
  /** Derived from the model and the first point or alert, so a replay gives the same id. */
  id: string;
  kind: "metric" | "alert";
  metric: string;
  /** The first bad point that Vigil saw. An alert may have no value. */
  trigger: { at: number; value: number | null; asOf: string | null };
  limits: Limits | null;
  /** When it began. A late point can put this before the trigger. */
  from: number;
  recoveredAt: number | null;
  /** The bad points that have just been judged, oldest first. An alert has none. */
  badPoints: Point[];
}

export function regressionAlarm(model: string, metric: string, regression: Regression, badPoints: Point[]): Alarm {
  const { trigger, limits, from, recoveredAt } = regression;
  const id = digest([model, metric, trigger.at]);
  return { id, kind: "metric", metric, trigger, limits, from, recoveredAt, badPoints };
}
