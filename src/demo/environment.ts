import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../api/endpoints.ts";
import { UnavailableError } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import type { Sandbox } from "../sandbox/server.ts";
import type { MetricPoint } from "./pipeline.ts";
import type { Warehouse } from "./warehouse.ts";

export const MAPE_LIMIT = 0.05;
const WAIT_MS = 60_000;

/** What the demo's stories run against. They change the catalog and the warehouse, and send metrics; the daemon does the rest. */
export interface DemoEnvironment {
  gms: Sandbox;
  call: Call;
  warehouse: Warehouse;
  send(points: MetricPoint[]): Promise<void>;
}

/** What the stories need in a daemon's configuration. */
export function settingsFor(gms: Sandbox, warehouse: Warehouse): object {
  return {
    datahub: { server: gms.url },
    embeddings: { provider: "off" },
    warehouses: [warehouse.settings],
    metrics: { rules: [{ metric: "mape", above: MAPE_LIMIT }] },
    guards: { every: "2s", max_gap: "2s" },
  };
}

/** Polls `read` until `done` accepts its answer, and returns that answer. */
export async function until<Answer>(
  what: string,
  read: () => Answer | Promise<Answer>,
  done: (answer: Answer) => unknown,
): Promise<Answer> {
  for (const deadline = Date.now() + WAIT_MS; ; await sleep(40)) {
    const answer = await read();
    if (done(answer)) return answer;
    if (Date.now() > deadline)
      throw new UnavailableError(
        `waited a minute for ${what}, and last saw ${clip(JSON.stringify(answer) ?? "nothing", 1000)}`,
      );
  }
}
