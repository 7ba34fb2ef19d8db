import { QUEUES } from "../src/memory/model.ts";
import { defineHandler } from "./context.ts";

/** Judges memories that may have missed a change: they are new, or another verdict was saved while theirs was computed. */
export default defineHandler({
  name: QUEUES.recheck,
  on: { request: true },
  run: (memoryUrns, { memories }) => memories.revalidate(memoryUrns, "follow"),
  batch: 500,
  concurrency: 2,
  timeoutMs: 600_000,
});
