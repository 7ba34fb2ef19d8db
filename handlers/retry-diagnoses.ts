import { QUEUES } from "../src/incidents/case.ts";
import { defineHandler } from "../src/jobs/handler.ts";

/** Diagnoses again, after a pause, what a warehouse's outage left in doubt. */
export default defineHandler({
  name: QUEUES.retry,
  on: { request: true },
  run: (ids, { work, ledger }) => work.mark(ledger, QUEUES.diagnose, ids),
  batch: 100,
  concurrency: 1,
});
