import { JUDGE_METRICS } from "../src/metrics/judge.ts";
import { defineHandler } from "./context.ts";

/** A metric point or an alert arrived: open an investigation if it begins a regression. */
export default defineHandler({
  name: JUDGE_METRICS,
  on: { metric: true },
  keys: (events, { incidents }) => incidents.recordMetrics(events),
  run: (models, { incidents }) => Promise.all(models.map(incidents.judge)),
  // A model that DataHub does not have becomes one dead letter, however many points it sends.
  attempts: 3,
});
