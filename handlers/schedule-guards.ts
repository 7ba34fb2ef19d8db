import { defineHandler } from "./context.ts";

/** Open-source DataHub stores assertions but never evaluates them, so Vigil runs its own. This reads only the ledger. */
export default defineHandler({
  name: "schedule-guards",
  on: { schedule: (config) => config.guards.every },
  run: (_, { incidents }) => incidents.scheduleGuards(),
  concurrency: 1,
});
