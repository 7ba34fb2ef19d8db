import { QUEUES } from "../src/memory/model.ts";
import { loadMemories } from "../src/memory/store/memories.ts";
import { deliver } from "../src/notify/delivery.ts";
import { NOTIFY } from "../src/notify/notices.ts";
import { defineHandler } from "./context.ts";

/** Tells people what was decided. Each channel has keys of its own, so one that is down holds up no other. */
export default defineHandler({
  name: NOTIFY,
  on: { request: true },
  run: ([key], context) =>
    deliver(context, key as string, {
      stagedBy: { memories: [QUEUES.revalidate, QUEUES.recheck], models: [] },
      async contactsOf(subjects) {
        const stored = await loadMemories(context.ledger, subjects);
        return new Map(stored.map(({ memory }) => [memory.urn, memory.escalateTo]));
      },
    }),
  concurrency: 8,
  timeoutMs: 120_000,
});
