import { QUEUES } from "../src/memory/model.ts";
import { defineHandler } from "./context.ts";

/** One part of a sweep. It has a queue of its own, so that no live change waits behind it. */
export default defineHandler({
  name: QUEUES.sweep,
  on: { request: true },
  run: (entities, { memories }) => memories.sweepDependents(entities),
  batch: 50,
  concurrency: 1,
  timeoutMs: 600_000,
});
