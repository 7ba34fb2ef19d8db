import { QUEUES } from "../src/memory/model.ts";
import { defineHandler } from "./context.ts";

/** Embeds memories as they are saved. The schedule takes up what an upgrade or an unavailable model has left. */
export default defineHandler({
  name: QUEUES.index,
  on: { schedule: 5 * 60_000 },
  run: (_, { memories }) => memories.updateSearchIndex(),
  concurrency: 1,
  timeoutMs: 6 * 3_600_000,
});
