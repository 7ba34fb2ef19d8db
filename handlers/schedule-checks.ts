import { defineHandler } from "./context.ts";

/** Finds the memories' checks that are due. This reads only the ledger. */
export default defineHandler({
  name: "schedule-checks",
  on: { schedule: ({ memories: { checks } }) => Math.min(checks.every, checks.retry_after, 30_000) },
  run: (_, { memories }) => memories.checks.schedule(),
  concurrency: 1,
});
