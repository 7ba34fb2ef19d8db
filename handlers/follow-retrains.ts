import { FOLLOW_RETRAINS } from "../src/incidents/guards/retrains.ts";
import { defineHandler } from "./context.ts";

/** A version of a model was registered or promoted: bring its group's link and guards up to date. */
export default defineHandler({
  name: FOLLOW_RETRAINS,
  on: { change: { entityTypes: ["mlModel"], aspects: ["mlModelProperties", "versionProperties", "globalTags"] } },
  run: (models, { incidents }) => incidents.followRetrains(models),
  batch: 100,
  concurrency: 1,
  timeoutMs: 600_000,
});
