import type { Handler } from "../src/jobs/handler.ts";
import followDocuments from "./follow-documents.ts";
import pruneHistory from "./prune-history.ts";
import publishOutbox from "./publish-outbox.ts";
import recheckMemories from "./recheck-memories.ts";
import retraceLineage from "./retrace-lineage.ts";
import revalidateMemories from "./revalidate-memories.ts";
import sendNotifications from "./send-notifications.ts";
import sweep from "./sweep.ts";
import sweepMemories from "./sweep-memories.ts";

export const BUILT_IN_HANDLERS: Handler[] = [
  revalidateMemories,
  recheckMemories,
  retraceLineage,
  followDocuments,
  publishOutbox,
  sendNotifications,
  sweep,
  sweepMemories,
  pruneHistory,
];
