import type { Logger } from "./base/log.ts";
import type { Config } from "./config/schema.ts";
import type { DataHub } from "./datahub/client.ts";
import type { DueWork } from "./jobs/due-work.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Notices } from "./notify/notices.ts";
import type { Outbox } from "./outbox/outbox.ts";
import type { Warehouses } from "./warehouse/warehouses.ts";

/** What both memories and diagnoses are built on. */
export interface Services {
  config: Config;
  log: Logger;
  ledger: Ledger;
  work: DueWork;
  outbox: Outbox;
  datahub: DataHub;
  notices: Notices;
  warehouses: Warehouses;
}
