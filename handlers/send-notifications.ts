import { defineHandler } from "../src/jobs/handler.ts";
import { deliver } from "../src/notify/delivery.ts";
import { NOTIFY } from "../src/notify/notices.ts";

/** Tells people what was decided. Each channel has keys of its own, so one that is down holds up no other. */
export default defineHandler({
  name: NOTIFY,
  on: { request: true },
  run: ([key], context) => deliver(context, key as string),
  concurrency: 8,
  timeoutMs: 120_000,
});
