import { uniqBy } from "es-toolkit";
import { DAY_MS } from "../base/dates.ts";
import { dayOfAsOf, isDate, isNear, timeOf } from "./as-of.ts";
import { type Investigation, isoOf } from "./investigation.ts";
import type { BadPoint, LifecycleEvent } from "./lifecycle-events.ts";
import { openIncidentsOf, repairedAtOf } from "./outcome.ts";

// What the actions in the state table do. Everything here is pure.

const MAX_PENDING_AS_OF = 14;
const MAX_EARLIER_INCIDENTS = 20;

/** An investigation, with the writes that must be committed along with it. */
export interface Step {
  investigation: Investigation;
  /** The event's outcome became the investigation's, so the caller must save its report and incidents. */
  filed: boolean;
  withdrawals: { reportUrn: string; cause: string }[];
}

interface ActionContext {
  event: LifecycleEvent;
  /** The investigation before the event. */
  before: Investigation;
  now: number;
}

function changed(step: Step, changes: Partial<Investigation>): Step {
  return { ...step, investigation: { ...step.investigation, ...changes } };
}

/** The first as-of keeps its place, because its diagnosis may be running. Of too many others, the oldest are dropped. */
function queued(step: Step, added: string[], now: number): Step {
  const { moments } = step.investigation;
  const [first, ...rest] = new Set([...moments, ...added]);
  if (first === undefined || added.every((asOf) => moments.includes(asOf))) return step;
  return changed(step, { moments: [first, ...rest.slice(1 - MAX_PENDING_AS_OF)], queuedAt: now });
}

/**
 * The first bad point of each day is diagnosed. After a repair, so is one each time the time since the repair doubles.
 */
function deservesDiagnosis({ through, lastBadAt, outcome }: Investigation, { at, asOf }: BadPoint): boolean {
  const repairedAt = repairedAtOf(outcome);
  return dayOfAsOf(asOf) > through || (at > repairedAt && at - repairedAt >= 2 * (lastBadAt - repairedAt));
}

function queue(start: Step, { event, before, now }: ActionContext): Step {
  if (event.type !== "regressed") return start;
  const { alarm, badPoints } = event;
  let step = start;
  const take = ({ at, asOf }: BadPoint): void => {
    const { through, lastBadAt } = step.investigation;
    step = changed(queued(step, [asOf], now), {
      through: [through, dayOfAsOf(asOf)].sort().at(-1),
      lastBadAt: Math.max(at, lastBadAt),
    });
  };
  // Metrics that regress together share one diagnosis.
  const isCovered = before.alarms.some(({ id, asOf }) => id === alarm.id || isNear(asOf, alarm.asOf));
  if (!isCovered) take({ at: alarm.from, asOf: alarm.asOf });
  for (const point of badPoints) if (deservesDiagnosis(step.investigation, point)) take(point);
  // A late bad point can reopen an investigation whose report has been withdrawn.
  const { moments, reportStands, outcome, dismissedAt } = step.investigation;
  if (moments.length === 0 && !reportStands && !dismissedAt && !outcome?.incidents.length)
    take(badPoints.at(-1) ?? { at: alarm.from, asOf: alarm.asOf });
  return step;
}

/** Queues a diagnosis as of now. While other culprits are open, an as-of date from the last day is kept instead. */
function diagnoseNow(step: Step, { now }: ActionContext): Step {
  const { outcome, moments } = step.investigation;
  const asOf = outcome?.diagnosis.asOf ?? "";
  const isOwed = openIncidentsOf(outcome).length > 0 && isDate(asOf) && now < timeOf(asOf) + DAY_MS;
  // The diagnosis must not share a probe from before whatever called for it.
  return changed(queued(step, [isOwed ? asOf : isoOf(now)], now), moments.length > 0 ? { queuedAt: now } : {});
}

function causeOf({ outcome, dismissedAt }: Investigation, event: LifecycleEvent): string {
  if (event.type === "pruned") return "its investigation has passed the retention period";
  if (dismissedAt) return "someone has closed its diagnosis";
  const closed = "incident" in event ? event.incident : outcome?.incidents.find(({ resolution }) => resolution);
  return closed?.resolution ?? "the regression that it explains has ended";
}

function withdrawn(step: Step, cause: string): Step {
  const { outcome, reportStands } = step.investigation;
  if (!outcome || !reportStands) return step;
  const withdrawals = [...step.withdrawals, { reportUrn: outcome.reportUrn, cause }];
  return { ...changed(step, { reportStands: false }), withdrawals };
}

function file(step: Step, { event }: ActionContext): Step {
  if (!("outcome" in event)) return step;
  const { outcome, retrying } = event;
  const { outcome: earlier, earlierIncidents, reportCount, moments } = step.investigation;
  const closed = [...earlierIncidents, ...(earlier?.incidents ?? [])].filter(
    ({ urn, resolvedAt }) => resolvedAt !== null && !outcome.incidents.some((other) => other.urn === urn),
  );
  const isExplained = openIncidentsOf(outcome).length > 0;
  const next = changed(withdrawn(step, "a later diagnosis has replaced it"), {
    outcome,
    reportStands: true,
    reportCount: reportCount + 1,
    ...(outcome.incidents.length > 0 && { dismissedAt: null }),
    earlierIncidents: uniqBy(closed, ({ urn }) => urn).slice(-MAX_EARLIER_INCIDENTS),
    moments: isExplained ? moments.slice(0, retrying ? 1 : 0) : moments,
  });
  return { ...next, filed: true };
}

export const ACTIONS = {
  queue,
  file,
  "diagnose now": diagnoseNow,
  "diagnose again": (step, { now }) => {
    const { outcome, moments } = step.investigation;
    return outcome && moments.length === 0 ? queued(step, [outcome.diagnosis.asOf], now) : step;
  },
  "recheck soon": (step, { event, now }) =>
    changed(step, { recheckAt: now + ("settleMs" in event ? event.settleMs : 0), through: "" }),
  dismiss: (step, { now }) => changed(step, { dismissedAt: now }),
  withdraw: (step, { event }) => withdrawn(step, causeOf(step.investigation, event)),
  stop: (step) => changed(step, { moments: [], outageSince: null, recheckAt: null }),
} satisfies Record<string, (step: Step, occasion: ActionContext) => Step>;

export type Action = keyof typeof ACTIONS;
