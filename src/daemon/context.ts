import type { Context } from "../../handlers/context.ts";
import { DataHub } from "../datahub/client.ts";
import { ProfileCache } from "../diagnosis/observe/profile-cache.ts";
import { takingNames } from "../incidents/names.ts";
import { createIncidents } from "../incidents/service/incidents.ts";
import { profileStoreOn } from "../incidents/store.ts";
import { DeadLetters } from "../jobs/dead-letters.ts";
import { DueWork } from "../jobs/due-work.ts";
import type { SemanticSearch } from "../memory/recall/embedding/semantic-search.ts";
import { createMemories } from "../memory/service.ts";
import { ModelNames } from "../metrics/model-names.ts";
import { channelsOf } from "../notify/channels.ts";
import { Notices } from "../notify/notices.ts";
import { Outbox } from "../outbox/outbox.ts";
import { openWarehouses } from "../warehouse/warehouses.ts";

export type { Context };

/** Wires Vigil's parts together, over a ledger that the caller has opened and will close. Only a daemon has a model. */
export function createContext(
  given: Pick<Context, "config" | "log" | "dryRun" | "ledger">,
  semantic?: SemanticSearch,
): {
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
  const memories = createMemories(services, semantic);
  const profiles = new ProfileCache(profileStoreOn(ledger));
  const modelNames = new ModelNames(datahub, config.metrics);
  const incidents = takingNames(services, createIncidents({ ...services, profiles, modelNames, reports: memories }));
  const close = async (): Promise<void> => void (await Promise.all([datahub.close(), warehouses.close()]));
  return { context: { ...services, memories, incidents, modelNames }, close };
}
