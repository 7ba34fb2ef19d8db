import type { Handler } from "../src/jobs/handler.ts";
import type { Context } from "./context.ts";
import diagnose from "./diagnose.ts";
import expireMemories from "./expire-memories.ts";
import followDocuments from "./follow-documents.ts";
import followRetrains from "./follow-retrains.ts";
import judgeMetrics from "./judge-metrics.ts";
import pruneHistory from "./prune-history.ts";
import publishOutbox from "./publish-outbox.ts";
import readOnlineMetrics from "./read-online-metrics.ts";
import recheckMemories from "./recheck-memories.ts";
import retraceLineage from "./retrace-lineage.ts";
import retrySlowWrites from "./retry-slow-writes.ts";
import revalidateMemories from "./revalidate-memories.ts";
import runChecks from "./run-checks.ts";
import runGuards from "./run-guards.ts";
import scheduleChecks from "./schedule-checks.ts";
import scheduleGuards from "./schedule-guards.ts";
import sendNotifications from "./send-notifications.ts";
import sweep from "./sweep.ts";
import sweepCases from "./sweep-cases.ts";
import sweepMemories from "./sweep-memories.ts";
import updateSearchIndex from "./update-search-index.ts";
import writeExplanations from "./write-explanations.ts";

export const BUILT_IN_HANDLERS: Handler<Context>[] = [
  revalidateMemories,
  recheckMemories,
  retraceLineage,
  followDocuments,
  scheduleChecks,
  runChecks,
  expireMemories,
  judgeMetrics,
  readOnlineMetrics,
  followRetrains,
  diagnose,
  writeExplanations,
  scheduleGuards,
  runGuards,
  sweepCases,
  publishOutbox,
  retrySlowWrites,
  sendNotifications,
  sweep,
  sweepMemories,
  updateSearchIndex,
  pruneHistory,
];
