import { QUEUES } from "../src/memory/model.ts";
import { MEANINGFUL_ASPECTS } from "../src/memory/rules/snapshot.ts";
import { defineHandler } from "./context.ts";

/** Something changed in the catalog: judge the memories that rest on it. */
export default defineHandler({
  name: QUEUES.revalidate,
  on: { change: { aspects: MEANINGFUL_ASPECTS } },
  keys: (changes, { memories }) => memories.concernedBy(changes),
  async run(entities, { memories }) {
    await memories.revalidateWatchers(entities);
    await memories.checks.noteChanges(entities);
  },
  batch: 100,
  timeoutMs: 600_000,
});
