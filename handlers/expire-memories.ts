import { CHECK_QUEUES } from "../src/memory/checks/model.ts";
import { defineHandler } from "./context.ts";

/** Withdraws memories whose expiry date has come. */
export default defineHandler({
  name: CHECK_QUEUES.expire,
  on: { request: true },
  run: (memoryUrns, { memories }) => memories.checks.expire(memoryUrns),
  batch: 200,
  concurrency: 1,
});
