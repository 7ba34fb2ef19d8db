import { retryOnConflict } from "../../base/conflict.ts";
import type { Change, MetricEvent } from "../../events/event.ts";
import { recordMetrics } from "../../metrics/judge.ts";
import { noteOnlineMetrics, readOnlineMetrics } from "../../metrics/online-metrics.ts";
import { METRIC_RECORD, restoreMetrics } from "../../metrics/records.ts";
import { pruneMetrics } from "../../metrics/store.ts";
import type { DIAGNOSIS_OPERATIONS, Input, Output } from "../api.ts";
import type { Guard } from "../guard.ts";
import { acceptGuard } from "../guards/accept.ts";
import { listGuards, removeGuard, runGuard, watch } from "../guards/commands.ts";
import { explainGuard } from "../guards/explain.ts";
import { restoreGuards, runLostGuards } from "../guards/records.ts";
import { followRetrains } from "../guards/retrains.ts";
import { runDueGuards, runGuards, scheduleGuards } from "../guards/run.ts";
import type { InvestigationRecord } from "../investigation.ts";
import { restoreRecords } from "../investigation-records.ts";
import { investigate } from "../investigations/investigate.ts";
import { explainDiagnosis, listDiagnoses, metricPoints } from "../investigations/queries.ts";
import { diagnoseOnRequest } from "../investigations/request.ts";
import { GUARD_RECORD, INVESTIGATION_RECORD } from "../record-shapes.ts";
import { replay } from "../replay.ts";
import type { IncidentServices } from "../services.ts";
import { judgeModel } from "../triggers.ts";
import { closeDiagnosis } from "./close.ts";
import { catchUpIncidents, pruneInvestigations, sweepIncidents } from "./sweep.ts";

// The entry point for metrics, investigations and guards. Imports run one way: `service/` uses `investigations/`, which
// uses `guards/`, and all three use the shared state and store in the folder above.

type Calls = { [Name in keyof typeof DIAGNOSIS_OPERATIONS]: (input: Input<Name>) => Promise<Output<Name>> };

/** Everything that handlers and the server can do with metrics, investigations and guards. */
export interface Incidents extends Calls {
  /** This and `noteOnlineMetrics` store their events, and return the URNs of the models concerned. */
  recordMetrics(events: MetricEvent[]): Promise<string[]>;
  noteOnlineMetrics(changes: Change[]): Promise<string[]>;
  readOnlineMetrics(models: string[]): Promise<void>;
  judge(model: string): Promise<void>;
  investigate(id: string, signal: AbortSignal): Promise<void>;
  /** Queues the guards that fall due within the next `guards.every`. */
  scheduleGuards(): Promise<void>;
  runDueGuards(tables: string[]): Promise<void>;
  /** Runs guards whether or not they are due. */
  runGuards(tables: string[]): Promise<void>;
  followRetrains(models: string[]): Promise<void>;
  catchUp(signal: AbortSignal): Promise<void>;
  sweep(signal: AbortSignal): Promise<void>;
  pruneHistory(before: Date): Promise<void>;
}

/** Passes `atStart: true` to a task until it has succeeded once in this process, whose settings may have changed. */
function withStartFlag<Rest extends unknown[]>(
  task: (atStart: boolean, ...rest: Rest) => Promise<void>,
): (...rest: Rest) => Promise<void> {
  let atStart = true;
  return async (...rest) => {
    await task(atStart, ...rest);
    atStart = false;
  };
}

export function createIncidents(services: IncidentServices): Incidents {
  const { records } = services.outbox;
  records.register<Guard>("guard", {
    shape: GUARD_RECORD,
    restore: (found) => restoreGuards(services, found),
    onLost: (keys) => runLostGuards(services, keys),
  });
  records.register<InvestigationRecord>("case", {
    shape: INVESTIGATION_RECORD,
    restore: (found) => restoreRecords(services, found),
  });
  records.register("metrics", { shape: METRIC_RECORD, restore: (found) => restoreMetrics(services, found) });
  return {
    diagnoses: (input) => listDiagnoses(services, input),
    explainDiagnosis: (input) => explainDiagnosis(services, input),
    diagnose: (input) => diagnoseOnRequest(services, input),
    closeDiagnosis: (input) => closeDiagnosis(services, input),
    metricPoints: (input) => metricPoints(services, input),
    replay: async (input) => replay(services, input, await metricPoints(services, input)),
    guards: (input) => listGuards(services, input),
    watch: (input) => watch(services, input),
    explainGuard: (input) => explainGuard(services, input),
    runGuard: (input) => runGuard(services, input),
    acceptGuard: (input) => acceptGuard(services, input),
    removeGuard: (input) => removeGuard(services, input),
    recordMetrics: (events) => recordMetrics(services, events),
    noteOnlineMetrics: (changes) => noteOnlineMetrics(services, changes),
    readOnlineMetrics: (models) => readOnlineMetrics(services, models),
    judge: (model) => retryOnConflict(() => judgeModel(services, model)),
    investigate: (id, signal) => investigate(services, id, signal),
    scheduleGuards: withStartFlag((atStart) => scheduleGuards(services, atStart)),
    runDueGuards: (tables) => runDueGuards(services, tables),
    runGuards: (tables) => runGuards(services, tables),
    followRetrains: (models) => followRetrains(services, models),
    catchUp: (signal) => catchUpIncidents(services, signal),
    sweep: withStartFlag((atStart, signal: AbortSignal) => sweepIncidents(services, atStart, signal)),
    pruneHistory: (before) => pruneMetrics(services.ledger, before).then(() => pruneInvestigations(services, before)),
  };
}
