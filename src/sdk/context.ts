import type { z } from "zod";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import type { Graph } from "../datahub/graph.ts";
import type { DueWork } from "../jobs/due-work.ts";
import type { Ledger, Sql } from "../ledger/ledger.ts";
import type { MEMORY_OPERATIONS } from "../memory/api.ts";
import type { Outbox } from "../outbox/outbox.ts";

type MemoryOperations = typeof MEMORY_OPERATIONS;

export type MemoryOperation = keyof MemoryOperations;

/** What a user's handler works with. Arguments and results are copied between threads, so they must be plain data. */
export interface Context {
  config: Config;
  log: Logger;
  /** Shadow mode: nothing is written to DataHub, and a handler should change nothing elsewhere either. */
  dryRun: boolean;
  /** Reads DataHub. Writes go through `outbox`. */
  datahub: Pick<DataHub, "read" | "readVersion" | "scroll" | "schemaTimeline"> & {
    graph: Pick<Graph, "neighbours" | "assertions">;
  };
  outbox: Pick<Outbox, "stage" | "discard">;
  ledger: Sql & Pick<Ledger, "transaction">;
  work: Pick<DueWork, "runLater"> & {
    /** Makes keys due for a handler. Pass a transaction's `sql` to make that part of it. */
    mark(sql: Sql, handler: string, keys: Iterable<string>, options?: { delayMs?: number }): Promise<void>;
  };
  /** The operations on memories, with the input and answers that they have in the HTTP API. */
  memories: {
    [Name in MemoryOperation]: (
      input: z.input<MemoryOperations[Name]["input"]>,
    ) => Promise<z.output<MemoryOperations[Name]["output"]>>;
  };
}
