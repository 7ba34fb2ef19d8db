import { QUEUES } from "../src/incidents/case.ts";
import { defineHandler } from "../src/jobs/handler.ts";

/** A metric point or an alert arrived: open an investigation if it begins a regression. */
export default defineHandler({
  name: QUEUES.judge,
  on: { metric: true },
  keys: (events, { cases }) => cases.recordMetrics(events),
  run: (models, { cases }) => Promise.all(models.map(cases.judge)),
  // A model that DataHub does not have becomes one dead letter, however many points it sends.
  attempts: 3,
});
