import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import { DataHub } from "../datahub/client.ts";
import { ProfileCache } from "../diagnosis/observe/profile-cache.ts";
import { createIncidents, type Incidents } from "../incidents/service/incidents.ts";
import { profileStoreOn } from "../incidents/store.ts";
import { DeadLetters } from "../jobs/dead-letters.ts";
import { DueWork } from "../jobs/due-work.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { createMemories, type Memories } from "../memory/memories.ts";
import { channelsOf } from "../notify/channels.ts";
import { Notices } from "../notify/notices.ts";
import { Outbox } from "../outbox/outbox.ts";
import { openWarehouses, type Warehouses } from "../warehouse/warehouses.ts";

/** What handlers, built in or a user's own, work with. */
export interface Context {
  config: Config;
  log: Logger;
  /** Shadow mode: nothing is written to DataHub, and a handler should change nothing elsewhere either. */
  dryRun: boolean;
  datahub: DataHub;
  ledger: Ledger;
  work: DueWork;
  outbox: Outbox;
  deadLetters: DeadLetters;
  notices: Notices;
  memories: Memories;
  warehouses: Warehouses;
  /** Metrics, investigations and guards. */
  incidents: Incidents;
}

/** Wires Vigil's parts together, over a ledger that the caller has opened and will close. */
export function createContext(given: Pick<Context, "config" | "log" | "dryRun" | "ledger">): {
  context: Context;
  close(): Promise<void>;
} {
  const { config, ledger, dryRun } = given;
  const datahub = new DataHub(config, { readOnly: dryRun });
  const work = new DueWork(ledger);
  const outbox = new Outbox({ ...given, work, datahub });
  const warehouses = openWarehouses(config);
  const services = {
    ...given,
    datahub,
    work,
    outbox,
    warehouses,
    notices: new Notices(
      work,
      channelsOf(config.notifications).map(({ name }) => name),
    ),
    deadLetters: new DeadLetters(ledger, work),
  };
  const memories = createMemories(services);
  const profiles = new ProfileCache(profileStoreOn(ledger));
  const incidents = createIncidents({ ...services, profiles, reports: memories });
  const close = async (): Promise<void> => void (await Promise.all([datahub.close(), warehouses.close()]));
  return { context: { ...services, memories, incidents }, close };
}
