import { resourceUrn } from "../src/datahub/resources.ts";
import { defineHandler } from "./context.ts";

/** Checks everything again, for events that never came, and repairs what DataHub shows against the ledger. */
export default defineHandler({
  name: "sweep",
  on: { schedule: (config) => config.memories.sweep_every },
  async run(_, { memories, outbox, signal }) {
    await outbox.defineVocabulary();
    await memories.startSweep(signal);
    // That has seen to the documents of memories, and to their snapshots.
    await outbox.repairAllBut(["urn:li:document:vigil-memory-", resourceUrn("snapshot", "")], signal);
  },
  concurrency: 1,
  timeoutMs: 6 * 3_600_000,
});
