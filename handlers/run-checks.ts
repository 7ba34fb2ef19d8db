import { CHECK_QUEUES } from "../src/memory/checks/model.ts";
import { defineHandler } from "./context.ts";

/** Runs one warehouse connection's due checks, one query at a time. */
export default defineHandler({
  name: CHECK_QUEUES.run,
  on: { request: true },
  run: ([connection], { memories }) => memories.checks.run(connection as string),
  concurrency: 16,
  timeoutMs: 1_800_000,
});
