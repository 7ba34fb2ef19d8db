import { QUEUES } from "../src/memory/model.ts";
import { defineHandler } from "./context.ts";

/** Looks again for the jobs behind a new memory, once the graph index has had time to catch up. */
export default defineHandler({
  name: QUEUES.retrace,
  on: { request: true },
  run: (memoryUrns, { memories }) => memories.revalidate(memoryUrns, "retrace"),
  batch: 500,
  concurrency: 1,
  timeoutMs: 600_000,
});
