import { QUEUES } from "../src/incidents/services.ts";
import { defineHandler } from "../src/jobs/handler.ts";

/** Walks, probes and decides, then files the report, the incident and the guard. */
export default defineHandler({
  name: QUEUES.diagnose,
  on: { request: true },
  run: (ids, { incidents, signal }) => Promise.all(ids.map((id) => incidents.investigate(id, signal))),
  // A diagnosis mostly waits, and each warehouse has its own limit. Those that wait for a slow one must leave room.
  concurrency: 16,
  // Some minutes of them, since a GMS in trouble can answer 500 to anything.
  attempts: 30,
  timeoutMs: 1_800_000,
});
