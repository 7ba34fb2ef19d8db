import { QUEUES } from "../src/incidents/services.ts";
import { defineHandler } from "./context.ts";

/** Diagnoses a model or a table, then files the report, the incident and the guard. */
export default defineHandler({
  name: QUEUES.diagnose,
  on: { request: true },
  run: (ids, { incidents, signal }) => Promise.all(ids.map((id) => incidents.investigate(id, signal))),
  // This is high so that diagnoses that wait for one slow warehouse do not block the rest. Each warehouse has its own limit.
  concurrency: 16,
  // Retries go on for some minutes, because an overloaded GMS can answer 500 to any request.
  attempts: 30,
  timeoutMs: 1_800_000,
});
