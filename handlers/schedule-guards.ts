import { defineHandler } from "../src/jobs/handler.ts";

/** Open-source DataHub stores assertions but never evaluates them, so Vigil runs its own. */
export default defineHandler({
  name: "schedule-guards",
  on: { schedule: (config) => config.guards.every },
  run: (_, { cases }) => cases.makeGuardsDue(),
  concurrency: 1,
});
