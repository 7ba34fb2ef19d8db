import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../api/endpoints.ts";
import { UnavailableError } from "../base/errors.ts";
import type { Sandbox } from "../sandbox/server.ts";
import type { MetricPoint } from "./pipeline.ts";
import type { Warehouse } from "./warehouse.ts";

export const MAPE_LIMIT = 0.05;
const PATIENCE_MS = 60_000;

/** Where the stories play. They change the catalog and the warehouse, and send metrics; the daemon does the rest. */
export interface Stage {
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

/** Reads until the answer is one that `done` takes. */
export async function until<Answer>(
  what: string,
  read: () => Answer | Promise<Answer>,
  done: (answer: Answer) => unknown,
): Promise<Answer> {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(40)) {
    const answer = await read();
    if (done(answer)) return answer;
    if (Date.now() > deadline)
      throw new UnavailableError(`waited a minute for ${what}, and last saw ${JSON.stringify(answer)?.slice(0, 1000)}`);
  }
}
