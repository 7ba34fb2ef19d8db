import { chunk, groupBy, mapValues } from "es-toolkit";
import pMap from "p-map";
import type { Config } from "../config/schema.ts";
import type { AuditStamp, Entity } from "./aspects.ts";
import { BatchSize } from "./batch-size.ts";
import { isFrameSchema, mayBeFrameSchema, withOwnSchema } from "./frame-schemas.ts";
import { Graph } from "./graph.ts";
import { encodeProposal, type Proposal } from "./proposals.ts";
import { privilegeToWrite } from "./refusals.ts";
import { Transport } from "./transport.ts";
import { entityTypeOf, isUrn } from "./urn.ts";

/** One stored version of a schema in which Timeline saw a change. */
export interface SchemaTransaction extends AuditStamp {
  grade: string;
  /** The stored row, for `readVersion`. 0 is the latest. */
  row: number;
}

export interface PolledEvents {
  offsetId: string;
  events: { value: string }[];
}

type WireAspect = {
  value: unknown;
  systemMetadata?: { version?: string; runId?: string; lastObserved?: number };
  auditStamp?: AuditStamp;
};
type WireEntity = { urn: string } & Record<string, WireAspect>;
type WireTransaction = {
  timestamp: number;
  actor?: string;
  semVerChange: string;
  versionStamp?: string;
};

const URNS_PER_READ = 500;
const PROPOSALS_PER_BATCH = 200;
const KEY_ASPECTS: Record<string, string> = { corpuser: "corpUserKey" };

function fromWire({ urn, ...wire }: WireEntity): Entity {
  const entity: Entity = { urn, aspects: {}, stamps: {} };
  for (const [name, { value, systemMetadata, auditStamp }] of Object.entries(wire as Record<string, WireAspect>)) {
    if (value === undefined) continue;
    entity.aspects[name] = value;
    // Rows older than aspect versioning have no version, and GMS compares conditions on them with 1.
    entity.stamps[name] = {
      version: systemMetadata?.version ?? "1",
      time: auditStamp?.time ?? 0,
      actor: auditStamp?.actor ?? "",
      run: { id: systemMetadata?.runId, time: systemMetadata?.lastObserved },
    };
  }
  return entity;
}

/** The only way to GMS. Reads come from its SQL store and are current; `graph` and `scroll` come from indexes that lag. */
export class DataHub {
  readonly graph: Graph;
  readonly transport: Transport;
  readonly #readOnly: boolean;
  readonly #readSize: BatchSize;
  /** How many proposals to send together. */
  readonly writeSize: BatchSize;

  constructor(config: Pick<Config, "datahub" | "proxy">, { readOnly = false } = {}) {
    this.#readOnly = readOnly;
    this.transport = new Transport(config);
    this.#readSize = new BatchSize(URNS_PER_READ, config.datahub.timeout);
    this.writeSize = new BatchSize(PROPOSALS_PER_BATCH, config.datahub.timeout);
    this.graph = new Graph(this.transport);
  }

  async #batchGet(requests: ({ urn: string } & object)[], signal?: AbortSignal): Promise<Entity[]> {
    const answer = await this.transport.json<Record<string, WireEntity[]>>({
      method: "POST",
      path: "/openapi/v3/entity/generic/batchGet?systemMetadata=true",
      body: JSON.stringify(groupBy(requests, ({ urn }) => entityTypeOf(urn))),
      urns: requests.map(({ urn }) => urn),
      signal,
    });
    return Object.values(answer).flatMap((entities) => entities.map(fromWire));
  }

  /** Reads entities of any types together. Those that do not exist are left out; soft-deleted ones are not. */
  async read(
    urns: Iterable<string>,
    aspects: readonly string[] | ((urn: string) => readonly string[]),
    signal?: AbortSignal,
  ): Promise<Map<string, Entity>> {
    const requests = [...new Set(urns)].filter(isUrn).map((urn) => {
      const type = entityTypeOf(urn);
      // Without its key aspect, an entity that lacks the others would look deleted.
      const names = [KEY_ASPECTS[type] ?? `${type}Key`, ...(typeof aspects === "function" ? aspects(urn) : aspects)];
      return { urn, ...Object.fromEntries(names.map((name) => [name, {}])) };
    });
    const readPage = (page: typeof requests): Promise<Entity[]> =>
      this.#readSize.send(page.length, () => this.#batchGet(page, signal));
    const pages = await pMap(chunk(requests, this.#readSize.current), readPage, { concurrency: 4 });
    const entities = pages.flat();
    const corrected = await pMap(
      entities.filter(mayBeFrameSchema),
      (entity) => withOwnSchema(entity, (...stored) => this.#readStored(...stored, signal)),
      { concurrency: 4 },
    );
    return new Map([...entities, ...corrected].map((entity) => [entity.urn, entity]));
  }

  async #readStored(urn: string, aspect: string, row: number, signal?: AbortSignal): Promise<Entity | undefined> {
    const request = { urn, [aspect]: { headers: { "If-Version-Match": String(row) } } };
    return isUrn(urn) ? (await this.#batchGet([request as { urn: string }], signal))[0] : undefined;
  }

  /** An older row of one aspect, unless retention has removed it, or it holds a data frame's schema and not the table's. */
  async readVersion(urn: string, aspect: string, row: number): Promise<Entity | undefined> {
    const entity = await this.#readStored(urn, aspect, row);
    return entity && (await isFrameSchema(entity, (...stored) => this.#readStored(...stored))) ? undefined : entity;
  }

  /** Pages through every entity of a type that the search index has and that is not soft-deleted. */
  async *scroll(type: string, aspects: readonly string[], query = "*"): AsyncGenerator<Entity[]> {
    let scrollId: string | undefined;
    do {
      const size = this.#readSize.current;
      const parameters = {
        query,
        aspects: aspects.join(","),
        count: String(size),
        skipCache: "true",
        systemMetadata: "true",
      };
      const search = new URLSearchParams({ ...parameters, ...(scrollId && { scrollId }) });
      const page = await this.#readSize.send(size, () =>
        this.transport.json<{ scrollId?: string; entities?: WireEntity[] }>({
          method: "GET",
          path: `/openapi/v3/entity/${type}?${search}`,
        }),
      );
      yield (page.entities ?? []).map(fromWire);
      scrollId = page.scrollId;
    } while (scrollId);
  }

  /**
   * Lists the changes to a dataset's schema after a time on GMS's clock: when, by whom, and Timeline's grade. To see what
   * changed, use `readVersion`, because Timeline invents renames and reports the oldest retained version as all additions.
   */
  async schemaTimeline(dataset: string, after: number): Promise<SchemaTransaction[]> {
    const search = new URLSearchParams({ categories: "TECHNICAL_SCHEMA", startTime: String(after), endTime: "0" });
    const transactions = await this.transport.json<WireTransaction[]>({
      method: "GET",
      path: `/openapi/v2/timeline/v1/${encodeURIComponent(dataset)}?${search}`,
      urns: [dataset],
      privilege: "GET_TIMELINE_PRIVILEGE",
    });
    return transactions.flatMap(({ timestamp, actor = "", semVerChange, versionStamp = "" }) => {
      const row = /(?:^|;)schemaMetadata:(\d+)/.exec(versionStamp)?.[1];
      return row && timestamp > after ? [{ time: timestamp, actor, grade: semVerChange, row: Number(row) }] : [];
    });
  }

  /**
   * Writes synchronously, in one transaction. This is Rest.li because it alone takes patches and upserts in one batch,
   * and authorises each URN rather than demanding the right to create any entity of the type.
   */
  async propose(proposals: Proposal[], divisible?: boolean): Promise<void> {
    if (this.#readOnly) return;
    const body = JSON.stringify({ async: "false", proposals: proposals.map(encodeProposal) });
    const request = (): Promise<string> =>
      this.transport.text({
        method: "POST",
        path: "/aspects?action=ingestProposalBatch",
        body,
        urns: proposals.map(({ urn }) => urn),
        privilege: privilegeToWrite(proposals.map(({ urn }) => entityTypeOf(urn))),
      });
    await this.writeSize.send(proposals.length, request, divisible);
  }

  async hardDelete(urn: string): Promise<void> {
    if (this.#readOnly) return;
    await this.transport.text({
      method: "DELETE",
      path: `/openapi/v3/entity/${entityTypeOf(urn)}/${encodeURIComponent(urn)}`,
      urns: [urn],
      privilege: "DELETE_ENTITY",
    });
  }

  /** Reads the change log without Kafka. GMS answers after `limit` events or the whole timeout, whichever is first. */
  poll(
    from: { offsetId?: string; limit: number; pollTimeoutSeconds: number },
    signal?: AbortSignal,
  ): Promise<PolledEvents> {
    const { offsetId, ...limits } = from;
    const search = new URLSearchParams({
      topic: "MetadataChangeLog_Versioned_v1",
      ...mapValues(limits, String),
      ...(offsetId && { offsetId }),
    });
    return this.transport.json({
      method: "GET",
      path: `/openapi/v1/events/poll?${search}`,
      privilege: "GET_METADATA_CHANGE_LOG_EVENTS",
      waitMs: from.pollTimeoutSeconds * 1000,
      signal,
    });
  }

  async version(): Promise<string | undefined> {
    const config = await this.transport.json<{ versions?: Record<string, { version?: string }> }>({
      method: "GET",
      path: "/config",
    });
    return config.versions?.["acryldata/datahub"]?.version;
  }

  close(): Promise<void> {
    return this.transport.close();
  }
}
