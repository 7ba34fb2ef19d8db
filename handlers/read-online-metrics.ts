import { defineHandler } from "./context.ts";

/** A model's properties changed: its `onlineMetrics` are metric points too. */
export default defineHandler({
  name: "read-online-metrics",
  on: { change: { entityTypes: ["mlModel"], aspects: ["mlModelProperties"] } },
  keys: (changes, { incidents }) => incidents.noteOnlineMetrics(changes),
  run: (models, { incidents }) => incidents.readOnlineMetrics(models),
  batch: 100,
  concurrency: 1,
});
