import { defineHandler } from "./context.ts";

/** Keeps the ledger from growing without end. */
export default defineHandler({
  name: "prune-history",
  on: { schedule: 6 * 3_600_000 },
  async run(_, { config, memories, incidents, deadLetters, notices, ledger }) {
    const before = new Date(Date.now() - config.retention);
    await memories.pruneHistory(before);
    await incidents.pruneHistory(before);
    await deadLetters.prune(before);
    await notices.prune(ledger, before);
  },
  concurrency: 1,
  timeoutMs: 600_000,
});
