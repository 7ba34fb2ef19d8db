import { defineHandler } from "./context.ts";

/** Finds the memories' checks that are due. This reads only the ledger. */
export default defineHandler({
  name: "schedule-checks",
  on: {
    schedule({ memories: { checks }, warehouses }) {
      const longest = Math.min(checks.every, checks.retry_after);
      // Where no warehouse allows checks, a run can only find that, so there is no hurry.
      return warehouses.some(({ allow_checks }) => allow_checks) ? Math.min(longest, 30_000) : longest;
    },
  },
  run: (_, { memories }) => memories.checks.schedule(),
  concurrency: 1,
});
