import { DAY_MS } from "../base/dates.ts";
import type { GuardSettings } from "../config/metrics.ts";
import type { TableCheck } from "../diagnosis/check.ts";
import type { Cadence } from "../diagnosis/diagnosis.ts";
import { type Arrivals, nextTimingLook } from "./load-delays.ts";

// When a guard runs. Everything here is pure, and times are milliseconds since 1970.

/** Kept in the ledger only. A guard that has none runs at once. */
export interface Schedule {
  ranAt: number;
  nextRunAt: number;
  /** When it began to fail or to err, or when it recovered. Null once it has passed for a day. */
  backoffSince: number | null;
}

/** What the schedule needs of a check. */
export type Periods = Pick<TableCheck, "status" | "cadence" | "latestPeriod" | "nextPeriod">;

const HOUR_MS = 3_600_000;
/** A failing guard waits no longer than this, which bounds how long an incident outlives its fault. */
const MAX_BACKOFF_MS = 4 * HOUR_MS;
/** Replicas' clocks may differ by this much, and a run may start this long after its time. */
const SLACK_MS = 5 * 60_000;

/** Runs are moved onto a grid that all guards share, so that those due at about the same time wake a warehouse once. */
const gridOf = (cadence: Cadence | null): number => (cadence === "hourly" ? HOUR_MS / 4 : HOUR_MS);

/** When a guard checks a load that falls due at `dueAt`. */
export function deadlineRunOf(dueAt: number, cadence: Cadence | null): number {
  return Math.ceil(dueAt / gridOf(cadence)) * gridOf(cadence);
}

function nearestOnGrid(time: number, cadence: Cadence | null): number {
  return Math.round(time / gridOf(cadence)) * gridOf(cadence);
}

/** The times at which the table's loads call for a run, some of which may have passed. */
function loadTimes(
  { arrivals }: { arrivals: Arrivals },
  { status, cadence, latestPeriod, nextPeriod }: Periods,
  now: number,
): number[] {
  if (!nextPeriod) return [];
  const { endsAt, dueAt } = nextPeriod;
  const times = [deadlineRunOf(dueAt, cadence)];
  if (status !== "pass") return times;
  // A load that was seen early is judged in full only once it is due.
  if (latestPeriod) times.push(deadlineRunOf(latestPeriod.endsAt + dueAt - endsAt, cadence));
  const look = dueAt > now ? nextTimingLook(arrivals, cadence, endsAt, now) : undefined;
  if (look !== undefined) times.push(nearestOnGrid(look, cadence));
  // A table that sometimes skips a period passes beyond its deadline, and fails only when a later one is missing too.
  if (dueAt <= now) {
    const period = cadence === "hourly" ? HOUR_MS : DAY_MS;
    times.push(deadlineRunOf(dueAt + (Math.floor((now - dueAt) / period) + 1) * period, cadence));
  }
  return times;
}

function backoffSinceOf(status: Periods["status"], previous: PreviousRun, now: number): number | null {
  const since = previous.schedule?.backoffSince ?? null;
  const carried = since === null ? null : Math.min(since, now);
  if (status !== "pass") return status === previous.status ? (carried ?? now) : now;
  // A repair does not always hold, so a table that has just recovered is watched closely at first.
  if (previous.status === "fail") return now;
  return previous.status === "pass" && carried !== null && now - carried < DAY_MS ? carried : null;
}

/** The guard's result and schedule before a run. */
export interface PreviousRun {
  status: Periods["status"] | undefined;
  schedule: Schedule | null;
}

/** The schedule after a run at `now`. `guard` already includes that run. */
export function scheduleAfter(
  guard: { arrivals: Arrivals },
  check: Periods,
  previous: PreviousRun,
  now: number,
  { every, max_gap }: GuardSettings,
): Schedule {
  const backoffSince = backoffSinceOf(check.status, previous, now);
  const times = loadTimes(guard, check, now).filter((time) => time > now);
  if (backoffSince !== null) {
    const gap = check.status === "pass" ? now - backoffSince : Math.min((now - backoffSince) / 2, MAX_BACKOFF_MS);
    times.push(gap < HOUR_MS ? now + gap : nearestOnGrid(now + gap, null));
  }
  // Multiples of the longest gap are a shared grid too. The extra hour lets a daily load keep its time when clocks change.
  const longest = max_gap + (max_gap >= DAY_MS ? HOUR_MS : 0);
  if (!times.some((time) => time <= now + longest)) times.push((Math.floor(now / max_gap) + 1) * max_gap);
  return { ranAt: now, nextRunAt: Math.max(now + every, Math.min(...times)), backoffSince };
}

/** The schedule of a guard whose table a diagnosis has just blamed. */
export function scheduleAfterBlame(now: number, { every }: GuardSettings): Schedule {
  return { ranAt: now, nextRunAt: now + every, backoffSince: now };
}

/** When a guard is due. A last run in the future shows that the clock was set back, so its schedule is void. */
export function dueTimeOf(schedule: Schedule | null, now: number): number {
  return !schedule || schedule.ranAt > now + SLACK_MS ? now : schedule.nextRunAt;
}

/** Whether a run came when it was meant to, as it does not after Vigil has been down. */
export function isOnTime(schedule: Schedule | null, now: number, { every }: GuardSettings): boolean {
  return schedule !== null && now >= schedule.ranAt && now <= schedule.nextRunAt + every + SLACK_MS;
}
