import { DAY_MS } from "../../base/dates.ts";
import type { Examination } from "../examine.ts";
import { followsMetrics, type Investigation } from "../investigation.ts";
import type { IncidentServices } from "../services.ts";

/**
 * When to repeat a diagnosis that opened no incident, even if no further point arrives. That is when a load that was
 * missing or unjudged falls due. An alert sends no points, so one that is still firing is also diagnosed daily.
 */
export function findRecheckTime(
  { config }: IncidentServices,
  investigation: Investigation,
  { checks, due }: Examination,
): number | null {
  // With an as-of date, every load was already due.
  if ("date" in due || !followsMetrics(investigation) || investigation.recoveredAt !== null) return null;
  const now = Date.now();
  // Not every sender reports that an alert has resolved, so an alert is taken to be firing only for a while.
  const firing = investigation.alarms.filter(({ kind, recoveredAt }) => kind === "alert" && recoveredAt === null);
  const firingUntil = Math.max(0, ...firing.map(({ from }) => from + config.diagnosis.recent));
  const badUntil = Math.max(investigation.lastBadAt, Math.min(now, firingUntil));

  // A period that ended after the last sign of the regression cannot have caused it.
  const times = checks
    .flatMap(({ nextPeriod, unjudgedDay }) => [nextPeriod, unjudgedDay])
    .flatMap((period) => (period && period.endsAt <= badUntil && period.dueAt > due.instant ? period.dueAt : []));
  if (Math.max(now, due.instant + DAY_MS) < firingUntil) times.push(due.instant + DAY_MS);
  return times.length > 0 ? Math.min(...times) : null;
}
