import { QUEUES as INCIDENT_QUEUES } from "../incidents/services.ts";
import { Priorities } from "../jobs/priorities.ts";
import { QUEUES as MEMORY_QUEUES } from "../memory/model.ts";
import { JUDGE_METRICS } from "../metrics/judge.ts";
import type { Parts } from "./health.ts";

/** About one fetch of unread records. */
const BACKLOG_RECORDS = 5000;

/** Which of the built-in handlers go first under load, and which go last. */
export function createPriorities(parts: Parts): Priorities {
  return new Priorities({
    urgent: [
      // Time for the next job to pass through its queue.
      { handler: JUDGE_METRICS, lingerMs: 50 },
      // Time for the verdict to be published.
      { handler: INCIDENT_QUEUES.diagnose, lingerMs: 300 },
    ],
    metrics: JUDGE_METRICS,
    bulk: [MEMORY_QUEUES.revalidate, MEMORY_QUEUES.retrace, MEMORY_QUEUES.sweep],
    hasBacklog() {
      const events = parts.source?.health();
      // Polling waits for GMS and not for this thread, so holding jobs back would not make it quicker.
      return events?.kind === "kafka" && events.ready && (events.lag ?? 0) > BACKLOG_RECORDS;
    },
  });
}
