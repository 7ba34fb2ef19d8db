import { setTimeout as sleep } from "node:timers/promises";
import { createLogger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import { type Context, createContext } from "../daemon/context.ts";
import type { DataHub } from "../datahub/client.ts";
import { converge } from "../datahub/converge.ts";
import type { Intent } from "../datahub/intent.ts";
import type { Batch, Change, Source } from "../events/event.ts";
import { openLedger } from "../ledger/ledger.ts";
import { listen } from "./listen.ts";
import type { Scratch, ScratchEntity } from "./scratch.ts";

/** How long to wait for an event to arrive, or for an index to catch up. */
const WAIT_MS = 60_000;

/** The state that the steps of one write test share. `end` closes what they opened. */
export class WriteTestContext {
  readonly datahub: DataHub;
  readonly scratch: Scratch;
  /** Events about the scratch table's schema. */
  readonly schemaChanges: Change[] = [];
  /** When the table was created, on GMS's clock. */
  createdAt = 0;
  memoryUrn = "";
  source: Source | undefined;
  readonly #config: Config;
  readonly #log = createLogger("silent");
  readonly #signal: AbortSignal;
  #ended = false;
  #shadow: Promise<ReturnType<typeof createContext>> | undefined;

  constructor(config: Config, datahub: DataHub, scratch: Scratch, signal: AbortSignal) {
    this.#config = config;
    this.datahub = datahub;
    this.scratch = scratch;
    this.#signal = signal;
  }

  /** A dry-run Vigil on a ledger in memory. If it really published a memory, a running daemon would adopt and announce it. */
  async shadow(): Promise<Context> {
    const config = { ...this.#config, notifications: {} };
    this.#shadow ??= openLedger({}).then((ledger) => createContext({ config, log: this.#log, dryRun: true, ledger }));
    return (await this.#shadow).context;
  }

  async listen(): Promise<Source> {
    const { id, entities } = this.scratch;
    const intake = {
      wants: (_: string, aspect: string): boolean => aspect === "schemaMetadata",
      accept: async ({ changes }: Batch): Promise<void> =>
        void this.schemaChanges.push(...changes.filter(({ urn }) => urn === entities.table.urn)),
      missedEvents: async (): Promise<void> => {},
    };
    this.source = await listen(this.#config, this.datahub, id, intake, this.#log);
    return this.source;
  }

  /** Writes as the outbox does, and reads back. After `end` it writes nothing, in case a step that timed out is still running. */
  publish(...intents: Intent[]): Promise<void> {
    const stillWanted = async <Goal>(goals: Goal[]): Promise<Goal[]> => (this.#ended ? [] : goals);
    return converge(this.datahub, [{ intents, published: false }], { stillWanted });
  }

  create(...entities: ScratchEntity[]): Promise<void> {
    return this.publish(...entities.map((entity): Intent => ({ ...entity, create: "always" })));
  }

  async until(isDone: () => unknown, failure: () => string): Promise<void> {
    for (const deadline = Date.now() + WAIT_MS; !(await isDone()); await sleep(200)) {
      if (this.#signal.aborted) throw new Error("interrupted");
      if (Date.now() > deadline) throw new Error(`after ${WAIT_MS / 1000} s, ${failure()}`);
    }
  }

  /** Never rejects, since the clean-up follows. */
  async end(): Promise<void> {
    this.#ended = true;
    const closing = this.#shadow?.then(({ context, close }) => Promise.all([close(), context.ledger.close()]));
    await Promise.allSettled([this.source?.stop(), closing]);
  }
}
