import { defineHandler } from "./context.ts";

/** Rediscovers guards and diagnoses after a lost ledger, and retries investigations that have no verdict. */
export default defineHandler({
  name: "sweep-cases",
  on: { schedule: (config) => config.memories.sweep_every },
  run: (_, { incidents, signal }) => incidents.sweep(signal),
  concurrency: 1,
  timeoutMs: 3_600_000,
});
