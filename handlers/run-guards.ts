import { GUARDS_PER_RUN } from "../src/incidents/guards/commands.ts";
import { QUEUES } from "../src/incidents/services.ts";
import { defineHandler } from "./context.ts";

/** Checks the guarded tables that are due, reports each run, and undoes the incident of any that has recovered. */
export default defineHandler({
  name: QUEUES.guards,
  on: { request: true },
  run: (tables, { incidents }) => incidents.runDueGuards(tables),
  batch: GUARDS_PER_RUN,
  concurrency: 4,
  timeoutMs: 1_800_000,
});
