import { RETRY_SLOW, retrySlow } from "../src/outbox/slow-writes.ts";
import { defineHandler } from "./context.ts";

/** Writes, one at a time, the entries that GMS has timed out on. */
export default defineHandler({
  name: RETRY_SLOW,
  on: { request: true },
  run: (keys, context) => retrySlow(context, keys),
  concurrency: 1,
  attempts: 10,
  timeoutMs: 300_000,
});
