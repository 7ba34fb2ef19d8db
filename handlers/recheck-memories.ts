import { defineHandler } from "../src/jobs/handler.ts";
import { QUEUES } from "../src/memory/model.ts";

/** Judges memories that may have missed a change: they are new, or their last verdict lost a race. */
export default defineHandler({
  name: QUEUES.recheck,
  on: { request: true },
  run: (memoryUrns, { memories }) => memories.revalidate(memoryUrns, "follow"),
  batch: 500,
  concurrency: 2,
  timeoutMs: 600_000,
});
