import { defineHandler } from "../src/jobs/handler.ts";
import { PUBLISH } from "../src/outbox/outbox.ts";
import { publishDue } from "../src/outbox/slow-writes.ts";

/** Writes saved verdicts to DataHub. */
export default defineHandler({
  name: PUBLISH,
  on: { request: true },
  run: (keys, context) => publishDue(context, keys),
  batch: 100,
  attempts: 10,
  timeoutMs: 300_000,
});
