import { PUBLISH } from "../src/outbox/outbox.ts";
import { publishDue } from "../src/outbox/slow-writes.ts";
import { defineHandler } from "./context.ts";

/** Writes saved verdicts to DataHub. */
export default defineHandler({
  name: PUBLISH,
  on: { request: true },
  run: (keys, context) => publishDue(context, keys),
  batch: 100,
  attempts: 10,
  timeoutMs: 300_000,
});
