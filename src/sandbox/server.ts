import { InputError } from "../base/errors.ts";
import type { Credentials } from "./api/access.ts";
import { buildApp } from "./api/app.ts";
import type { Costs } from "./api/costs.ts";
import { Gms } from "./gms/gms.ts";
import { prepare } from "./gms/ingest.ts";
import { VERSIONED_TOPIC } from "./gms/topic.ts";
import { INGESTION_ACTOR, isKnown, type Loaded, load, proposalsIn } from "./load.ts";
import type { Aspect, Mode } from "./model/registry.ts";

export type { Aspect, Mode };

export interface SandboxOptions extends Credentials, Partial<Costs> {
  /** A free one by default. */
  port?: number;
  mode?: Mode;
  /** Files written by DataHub's file sink, or folders of them. Loading produces no events. */
  load?: string[];
  /** Entries like those files', loaded after them. They may lack required fields. */
  proposals?: object[];
  /** Brokers to produce the change log to. */
  kafka?: string[];
  /** The versioned change log's name on Kafka. */
  topic?: string;
  indexLagMs?: number;
  /** Privileges that callers lack, such as GET_TIMELINE_PRIVILEGE. */
  deny?: string[];
}

export interface Sandbox {
  url: string;
  loaded: Loaded;
  costs: Costs;
  /** Requests so far by method and route, such as "POST /aspects". */
  requests: Record<string, number>;
  /** Why asynchronous proposals, hooks and timeseries values failed. */
  failures: string[];
  /** Privileges that callers lack. It can be changed while the sandbox runs. */
  denied: Set<string>;
  /** Writes file-sink entries as one live transaction, with events. It takes and skips what `proposals` does. */
  ingest(proposals: object[], actor?: string): void;
  /** Loads more entries as `proposals` does, with no events. */
  preload(proposals: object[]): Promise<void>;
  /** Hard-deletes an entity, or one of its aspects. */
  delete(urn: string, aspectName?: string): void;
  /** An entity's latest versioned aspects by name, or undefined if it does not exist. */
  entity(urn: string): Record<string, Aspect> | undefined;
  urns(type?: string): string[];
  /** Every indexed value of a timeseries aspect, oldest first. Await `settle` first to see the newest. */
  timeseries(urn: string, aspectName: string): Aspect[];
  /** Applies queued proposals and hooks, brings the indexes up to date, and waits until Kafka has every event. */
  settle(): Promise<void>;
  close(): Promise<void>;
}

/** Starts a stand-in for DataHub's GMS on loopback. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { port = 0, mode = "1.6", indexLagMs = 200, topic = VERSIONED_TOPIC, token, tokenActor } = options;
  const costs = { latencyMs: options.latencyMs ?? 0, aspectCostMs: options.aspectCostMs ?? 0 };
  const gms = new Gms(mode, indexLagMs, options.deny ?? []);
  const loaded = await load(gms, options.load ?? [], options.proposals ?? []);
  if (options.kafka?.length) {
    const { connectKafka } = await import("./gms/kafka.ts");
    gms.publisher = await connectKafka(options.kafka, topic);
  }
  const requests: Record<string, number> = {};
  const app = buildApp(gms, { token, tokenActor, costs, topic, requests });
  const close = async (): Promise<void> => {
    await app.close();
    await gms.publisher?.close();
  };
  const url = await app.listen({ host: "127.0.0.1", port }).catch(async (error: NodeJS.ErrnoException) => {
    await close();
    throw error.code === "EADDRINUSE" ? new InputError(`port ${port} is in use`) : error;
  });

  return {
    url,
    loaded,
    costs,
    requests,
    failures: gms.failures,
    denied: gms.denied,
    ingest(entries, actor = INGESTION_ACTOR) {
      const known = entries.flatMap(proposalsIn).filter((proposal) => isKnown(gms, proposal));
      const items = known.map((proposal) => prepare(gms.store, proposal, true));
      gms.write(items, actor);
    },
    preload: async (entries) => void (await load(gms, [], entries)),
    delete: (urn, aspectName) => gms.delete(urn, aspectName, INGESTION_ACTOR),
    entity(urn) {
      const history = gms.store.history(urn);
      const latest = [...(history ?? [])].map(([name, rows]) => [name, rows.at(-1)?.value]);
      return history && structuredClone(Object.fromEntries(latest));
    },
    urns: (type) => gms.store.urns(type),
    timeseries: (urn, aspectName) => gms.indexes.series(urn, aspectName).map((row) => structuredClone(row.value)),
    settle: () => gms.settle(),
    close,
  };
}
