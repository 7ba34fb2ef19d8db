import { identity } from "es-toolkit";
import type { Incidents } from "../src/incidents/service/incidents.ts";
import type { DefineHandler, JobContext } from "../src/jobs/handler.ts";
import type { Memories } from "../src/memory/service.ts";
import type { MetricServices } from "../src/metrics/judge.ts";

/** What the built-in handlers work with. Users' handlers get the narrower context of src/sdk/context.ts. */
export interface Context extends MetricServices, JobContext {
  /** Shadow mode: nothing is written to DataHub, and a handler should change nothing elsewhere either. */
  dryRun: boolean;
  memories: Memories;
  /** Metrics, investigations and guards. */
  incidents: Incidents;
}

export const defineHandler: DefineHandler<Context> = identity;
