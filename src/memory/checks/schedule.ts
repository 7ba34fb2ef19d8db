import { DAY_MS } from "../../base/dates.ts";
import type { CheckSettings } from "../../config/memories.ts";
import type { CheckRun } from "./execute.ts";

// What a run means, and when the next is due. Everything here is pure, and times are milliseconds since 1970.

const WEEK_MS = 7 * DAY_MS;

/** The latest runs of a check that all had the same outcome. */
export interface Streak {
  outcome: CheckRun["outcome"];
  since: number;
}

export interface Step {
  streak: Streak;
  failingSince: number | null;
  nextRunAt: number;
}

type Settings = Pick<CheckSettings, "every" | "retry_after">;

/** Multiples of an interval are shared by all checks, so that they wake a warehouse once. */
function nextMultiple(interval: number, earliest: number): number {
  return Math.ceil(earliest / interval) * interval;
}

/**
 * Takes in a run that ended at `now`. A table that is being reloaded can fail a true check, and an empty one can pass a
 * false check, so a memory is withdrawn or brought back only once runs have agreed for `retry_after`.
 */
export function stepAfter(
  before: Pick<Step, "failingSince"> & { streak: Streak | null },
  { outcome, at }: Pick<CheckRun, "outcome" | "at">,
  now: number,
  { every, retry_after }: Settings,
): Step {
  const streak = { outcome, since: before.streak?.outcome === outcome ? Math.min(before.streak.since, at) : at };
  const age = at - streak.since;
  const disagrees = outcome === (before.failingSince === null ? "fail" : "pass");
  if (disagrees && age < retry_after)
    return { streak, failingSince: before.failingSince, nextRunAt: now + retry_after };

  const failingSince = disagrees ? (outcome === "fail" ? streak.since : null) : before.failingSince;
  // A figure that has aged will not come back, whereas a table that is being repaired soon will.
  const interval = outcome === "fail" && age >= WEEK_MS ? Math.max(every, WEEK_MS) : every;
  const scheduled = nextMultiple(interval, now + Math.min(retry_after, every));
  const backoff = now + Math.max(retry_after, age);
  return { streak, failingSince, nextRunAt: outcome === "pass" ? scheduled : Math.min(scheduled, backoff) };
}
