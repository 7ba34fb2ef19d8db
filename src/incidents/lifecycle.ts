import { DAY_MS } from "../base/dates.ts";
import type { IncidentView, InvestigationState } from "./api.ts";
import { followsMetrics, type Investigation } from "./investigation.ts";
import { ACTIONS, type Action, type Step } from "./lifecycle-actions.ts";
import { type LifecycleEvent, recordEvent } from "./lifecycle-events.ts";
import { differs, isDecided, openIncidentsOf, repairedAtOf } from "./outcome.ts";

// The state table of an investigation. It has no I/O. docs/metrics.md has the same table, and a test compares the two.

export function stateOf(investigation: Investigation): InvestigationState {
  const { outcome, recoveredAt, reportStands, dismissedAt } = investigation;
  if (!outcome) return "diagnosing";
  if (openIncidentsOf(outcome).length > 0) return "blamed";
  if (recoveredAt !== null || dismissedAt) return "closed";
  if (outcome.incidents.length > 0) return followsMetrics(investigation) && !isDecided(outcome) ? "repaired" : "closed";
  if (!reportStands) return "diagnosing";
  return outcome.diagnosis.verdict === "inconclusive" ? "inconclusive" : "cleared";
}

/** A condition is tested after the event's facts have been recorded in the investigation. */
type Condition = (investigation: Investigation, event: LifecycleEvent, now: number) => boolean;

const foundIncidents = (event: LifecycleEvent): IncidentView[] => ("outcome" in event ? event.outcome.incidents : []);

const CONDITIONS = {
  always: () => true,
  "every alarm has ended": ({ recoveredAt }) => recoveredAt !== null,
  "it is open again": (investigation) => stateOf(investigation) !== "closed",
  "a person closed it before it recovered": ({ dismissedAt, recoveredAt }) =>
    Boolean(dismissedAt) && recoveredAt === null,
  "no culprit was blamed": ({ outcome }) => outcome?.incidents.length === 0,
  "it differs": ({ outcome }, event) => "outcome" in event && differs(outcome, event.outcome),
  "no probe failed": (_, event) => "outage" in event && !event.outage,
  "no retry is left": (_, event) => "retrying" in event && !event.retrying,
  "the fault still lasts": (_, event) => foundIncidents(event).some(({ resolvedAt }) => resolvedAt === null),
  // A metric that is averaged over a window stays bad for a while after a repair, which is no real-world anomaly.
  "the metric was bad a day after the repair": ({ outcome, lastBadAt }) => lastBadAt >= repairedAtOf(outcome) + DAY_MS,
  "the verdict was inconclusive": ({ outcome }) => outcome?.diagnosis.verdict === "inconclusive",
  "another incident is open": ({ outcome }) => openIncidentsOf(outcome).length > 0,
  "no incident is open": ({ outcome }) => openIncidentsOf(outcome).length === 0,
  "its report is withdrawn": ({ reportStands }) => !reportStands,
  "its report stands": ({ reportStands }) => reportStands,
  "nobody has accepted or removed a culprit": ({ outcome }) => !isDecided(outcome),
  // Each wait is as long as the verdict's age at the previous try, up to a day.
  "a retry is due": ({ outcome, queuedAt }, event, now) =>
    ("atStart" in event && event.atStart) || now - queuedAt >= Math.min(queuedAt - (outcome?.diagnosedAt ?? 0), DAY_MS),
  "the verdict is recent": ({ outcome }, event) =>
    "recentSince" in event && (outcome?.diagnosedAt ?? 0) > event.recentSince,
} satisfies Record<string, Condition>;

export type TransitionRow = [
  states: InvestigationState[],
  event: LifecycleEvent["type"],
  conditions: (keyof typeof CONDITIONS)[],
  actions: Action[],
  next: InvestigationState[],
];

/** The first row that fits applies. An event that fits no row is recorded, and does nothing else. */
// biome-ignore format: one row to a line
export const TRANSITIONS: TransitionRow[] = [
  // In state                                  Event              If                                                                              Do                                   Next state
  [["diagnosing", "cleared", "inconclusive"],  "regressed",       ["always"],                                                                     ["queue"],                           ["diagnosing", "cleared", "inconclusive"]],
  [["repaired"],                               "regressed",       ["always"],                                                                     ["queue"],                           ["repaired"]],
  [["closed"],                                 "regressed",       ["it is open again"],                                                           ["queue"],                           ["diagnosing", "repaired"]],
  [["closed"],                                 "regressed",       ["a person closed it before it recovered"],                                     ["queue"],                           ["closed"]],
  [["diagnosing"],                             "recovered",       ["every alarm has ended"],                                                      [],                                  ["diagnosing", "closed"]],
  [["cleared", "inconclusive", "repaired"],    "recovered",       ["every alarm has ended"],                                                      ["withdraw"],                        ["closed"]],
  [["cleared", "inconclusive", "repaired"],    "recheck due",     ["always"],                                                                     ["diagnose now"],                    ["cleared", "inconclusive", "repaired"]],

  [["diagnosing", "cleared", "inconclusive"],  "found a culprit", ["always"],                                                                     ["file"],                            ["blamed", "repaired", "closed"]],
  [["blamed"],                                 "found a culprit", ["its report is withdrawn", "the fault still lasts"],                           ["file"],                            ["blamed"]],
  [["blamed"],                                 "found a culprit", ["it differs", "no probe failed", "the fault still lasts"],                     ["file"],                            ["blamed"]],
  [["repaired"],                               "found a culprit", ["the fault still lasts"],                                                      ["file"],                            ["blamed"]],
  [["closed"],                                 "found a culprit", ["no culprit was blamed"],                                                      ["file"],                            ["blamed", "repaired", "closed"]],
  [["diagnosing", "inconclusive"],             "found no fault",  ["always"],                                                                     ["file"],                            ["cleared", "closed"]],
  [["repaired"],                               "found no fault",  ["the metric was bad a day after the repair"],                                  ["file"],                            ["cleared"]],
  [["closed"],                                 "found no fault",  ["the verdict was inconclusive"],                                               ["file"],                            ["closed"]],
  [["diagnosing"],                             "could not tell",  ["always"],                                                                     ["file"],                            ["inconclusive", "closed"]],
  [["inconclusive"],                           "could not tell",  ["it differs"],                                                                 ["file"],                            ["inconclusive"]],
  [["cleared"],                                "could not tell",  ["no retry is left"],                                                           ["file"],                            ["inconclusive"]],
  [["repaired"],                               "could not tell",  ["no retry is left", "the metric was bad a day after the repair"],              ["file"],                            ["inconclusive"]],

  [["blamed"],                                 "table recovered", ["another incident is open", "nobody has accepted or removed a culprit"],       ["withdraw", "diagnose now"],        ["blamed"]],
  [["blamed"],                                 "table recovered", ["another incident is open"],                                                   ["withdraw"],                        ["blamed"]],
  [["blamed"],                                 "table recovered", ["no incident is open"],                                                        ["withdraw", "stop", "recheck soon"], ["repaired", "closed"]],
  [["blamed"],                                 "person decided",  ["another incident is open"],                                                   ["stop"],                            ["blamed"]],
  [["blamed"],                                 "person decided",  ["no incident is open"],                                                        ["withdraw", "stop"],                ["closed"]],
  [["cleared", "inconclusive"],                "person closed it", ["always"],                                                                    ["dismiss", "withdraw"],             ["closed"]],

  [["inconclusive"],                           "swept",           ["the verdict is recent", "a retry is due"],                                    ["diagnose again"],                  ["inconclusive"]],
  [["blamed"],                                 "swept",           ["its report is withdrawn", "nobody has accepted or removed a culprit", "a retry is due"], ["diagnose now"],         ["blamed"]],
  [["repaired", "closed"],                     "swept",           ["its report stands"],                                                          ["withdraw"],                        ["repaired", "closed"]],
  [["diagnosing", "cleared", "inconclusive", "repaired", "closed"], "pruned", ["always"],                                                         ["withdraw", "stop"],                ["diagnosing", "closed"]],
];

export interface Transition extends Step {
  /** The row that applied, if any did. */
  row: TransitionRow | undefined;
}

/** Applies an event. Returns the new investigation, and the reports that the caller must file or withdraw. */
export function transition(before: Investigation, event: LifecycleEvent, now: number): Transition {
  const state = stateOf(before);
  const recorded = recordEvent(before, event, now);
  const row = TRANSITIONS.find(
    ([states, type, conditions]) =>
      type === event.type &&
      states.includes(state) &&
      conditions.every((name) => CONDITIONS[name](recorded, event, now)),
  );
  let step: Step = { investigation: recorded, filed: false, withdrawals: [] };
  for (const action of row?.[3] ?? []) step = ACTIONS[action](step, { event, before, now });

  const next = stateOf(step.investigation);
  // A verdict that is filed after its cause has ended goes on record, and is never served.
  if (step.filed && (next === "repaired" || next === "closed")) step = ACTIONS.withdraw(step, { event, before, now });
  // A recheck is pointless once a guard is watching the culprit, or once there is nothing left to explain.
  if (next === "blamed" || next === "closed")
    step = { ...step, investigation: { ...step.investigation, recheckAt: null } };
  return { ...step, row };
}
