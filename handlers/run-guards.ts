import { QUEUES } from "../src/incidents/case.ts";
import { GUARDS_PER_RUN } from "../src/incidents/guards/commands.ts";
import { defineHandler } from "../src/jobs/handler.ts";

/** Checks guarded tables, reports each run, and undoes the incident of any that has recovered. */
export default defineHandler({
  name: QUEUES.guards,
  on: { request: true },
  run: (tables, { cases }) => cases.runGuards(tables),
  batch: GUARDS_PER_RUN,
  concurrency: 2,
  timeoutMs: 1_800_000,
});
