import type { Change, MetricEvent } from "../events/event.ts";
import { noteOnlineMetrics, readOnlineMetrics } from "../metrics/online-metrics.ts";
import type { DIAGNOSIS_OPERATIONS, Input, Output } from "./api.ts";
import { type CaseServices, untilCurrent } from "./case.ts";
import { acceptGuard, listGuards, removeGuard, watch } from "./guards/commands.ts";
import { makeGuardsDue, runGuards } from "./guards/run.ts";
import { diagnoseOnRequest, investigate } from "./investigate.ts";
import { replay } from "./replay.ts";
import { pruneCases } from "./store.ts";
import { sweepCases } from "./sweep.ts";
import { judgeModel, pruneMetrics, recordMetrics } from "./triggers.ts";
import { explainDiagnosis, listDiagnoses, metricPoints } from "./views.ts";

type Calls = { [Name in keyof typeof DIAGNOSIS_OPERATIONS]: (input: Input<Name>) => Promise<Output<Name>> };

/** Everything that handlers and the server can do with metrics, diagnoses and guards. */
export interface Cases extends Calls {
  /** Both keep their events, and return the models that they are about. */
  recordMetrics(events: MetricEvent[]): Promise<string[]>;
  noteOnlineMetrics(changes: Change[]): Promise<string[]>;
  readOnlineMetrics(models: string[]): Promise<void>;
  judge(model: string): Promise<void>;
  investigate(id: string, signal: AbortSignal): Promise<void>;
  makeGuardsDue(): Promise<void>;
  runGuards(tables: string[]): Promise<void>;
  sweep(signal: AbortSignal): Promise<void>;
  pruneHistory(before: Date): Promise<void>;
}

export function createCases(services: CaseServices): Cases {
  return {
    diagnoses: (input) => listDiagnoses(services, input),
    explainDiagnosis: (input) => explainDiagnosis(services, input),
    diagnose: (input) => diagnoseOnRequest(services, input),
    metricPoints: (input) => metricPoints(services, input),
    replay: async (input) => replay(services, input, await metricPoints(services, input)),
    guards: (input) => listGuards(services, input),
    watch: (input) => watch(services, input),
    acceptGuard: (input) => acceptGuard(services, input),
    removeGuard: (input) => removeGuard(services, input),
    recordMetrics: (events) => recordMetrics(services, events),
    noteOnlineMetrics: (changes) => noteOnlineMetrics(services, changes),
    readOnlineMetrics: (models) => readOnlineMetrics(services, models),
    judge: (model) => untilCurrent(() => judgeModel(services, model)),
    investigate: (id, signal) => investigate(services, id, signal),
    makeGuardsDue: () => makeGuardsDue(services),
    runGuards: (tables) => runGuards(services, tables),
    sweep: (signal) => sweepCases(services, signal),
    pruneHistory: (before) => pruneMetrics(services, before).then(() => pruneCases(services, before)),
  };
}
