import { InputError, NotFoundError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { Config } from "../../config/schema.ts";
import { type Entity, isLive } from "../../datahub/aspects.ts";
import type { DataHub } from "../../datahub/client.ts";
import { inputsOf, LINEAGE_ASPECTS, outputsOf } from "../../datahub/lineage.ts";
import { isLinkUrn } from "../../datahub/links.ts";
import { hasVersions, readServing } from "../../datahub/model-versions.ts";
import { createdAt, type ServingVersion } from "../../datahub/serving.ts";
import { entityTypeOf, isUrn } from "../../datahub/urn.ts";
import type { SqlDialect } from "../../sql/query.ts";
import type { Warehouses } from "../../warehouse/warehouses.ts";
import type { ProfileCache } from "../observe/profile-cache.ts";
import { type HopKind, kindOf } from "./hop-kind.ts";
import { covers, possibleLinks, replaceDeadEnds } from "./linked.ts";
import { readsOf } from "./subject-reads.ts";
import { withSql } from "./table-sql.ts";
import { type Table, tablesOf } from "./tables.ts";

/** What diagnosis reads from. It writes to neither DataHub nor a warehouse. */
export interface DataSources {
  datahub: Pick<DataHub, "read" | "readVersion" | "graph">;
  warehouses: Warehouses;
  config: Pick<Config, "diagnosis" | "warehouses">;
  /** What earlier probes found. Only the daemon has it. */
  profiles?: ProfileCache;
}

/** All that a walk needs. It asks which tables are a warehouse's, and in what dialect, and connects to none. */
export type WalkSources = Pick<DataSources, "datahub"> & {
  config: Pick<Config, "diagnosis">;
  warehouses: Pick<Warehouses, "serves"> & {
    connectionOf(urn: string): { kind: SqlDialect; foreignSql?: string } | undefined;
  };
};

export interface Hop {
  urn: string;
  /**
   * A `gap` stands for data, and lineage does not say which. It is `replaced` if a link does. A `removed` entity is
   * soft-deleted, and not followed.
   */
  kind: HopKind | "gap" | "replaced" | "removed";
  depth: number;
  upstreams: string[];
}

export interface Lineage {
  subject: string;
  /** The subject first, then by depth and URN. */
  hops: Hop[];
  /** In the same order. */
  tables: Table[];
  /** The tables that the subject reads itself, each with the lower-cased columns that it uses. Null where that is not known. */
  reads: Map<string, string[] | null>;
  /** The versions that the subject stands for, if it is a model group or a deployment. */
  serving?: ServingVersion[];
  /** When the subject, or its oldest serving version, was trained, in epoch milliseconds, if it is a model that says. */
  trainedAt?: number;
  deployments: string[];
  truncated: boolean;
}

const isProducer = (urn: string): boolean => ["dataJob", "dataProcessInstance"].includes(entityTypeOf(urn));
const isRun = (urn: string): boolean => entityTypeOf(urn) === "dataProcessInstance";

/**
 * Tags and terms decide only which labels may be named. Properties say how dbt builds a table. Descriptions are
 * ignored.
 */
const DESCRIBING_ASPECTS: Record<string, string[]> = {
  dataset: [
    "schemaMetadata",
    "viewProperties",
    "datasetProperties",
    "editableSchemaMetadata",
    "globalTags",
    "glossaryTerms",
  ],
  dataJob: ["dataTransformLogic"],
};

function aspectsOf(urn: string): string[] {
  const type = entityTypeOf(urn);
  const ofLink = isLinkUrn(urn) ? ["dataProcessInstanceProperties"] : [];
  return ["status", ...ofLink, ...(LINEAGE_ASPECTS[type] ?? []), ...(DESCRIBING_ASPECTS[type] ?? [])];
}

/**
 * The upstreams that declare the edge on their own side, such as a job that lists its outputs. Only the index has them.
 */
function claimantsOf(urn: string, named: string[], neighbours: string[]): string[] {
  const producers = neighbours.filter((one) => isProducer(one) && !named.includes(one));
  const jobs = producers.filter((one) => !isRun(one));
  // Runs pile up daily and repeat their job's lineage, so they are followed only if nothing else is known.
  return entityTypeOf(urn) === "dataset" && jobs.length + named.length > 0 ? jobs : producers;
}

function claims(claimant: Entity | undefined, urn: string, claimed: Entity | undefined): boolean {
  if (!isLive(claimant)) return false;
  return isLinkUrn(claimant.urn) ? covers(claimant, urn, claimed) : outputsOf(claimant.aspects).includes(urn);
}

const ASKS_GRAPH = ["dataset", "mlModel"];
const STANDS_FOR_DATA = ["dataset", "mlFeature"];

/**
 * Walks the lineage upstream of a model, feature, dataset or dashboard, with two GMS calls for each level. With
 * `nearestTables` it stops at a table's direct inputs, which is enough to check that one table. A model group or a
 * deployment leads only to the version that was serving `at` some time, by default now.
 */
export async function walkUpstream(
  subject: string,
  { datahub, warehouses, config }: WalkSources,
  { nearestTables = false, at }: { nearestTables?: boolean; at?: number } = {},
): Promise<Lineage> {
  if (!isUrn(subject)) throw new InputError(`"${clip(subject, 200, "")}" is not a URN`);
  if (!Object.hasOwn(LINEAGE_ASPECTS, entityTypeOf(subject))) {
    throw new InputError(
      `a ${entityTypeOf(subject)} has no lineage: name a model, feature, dataset, job, chart or dashboard`,
    );
  }
  const { max_depth, max_entities } = config.diagnosis;
  const kind = (urn: string): HopKind => kindOf(urn, config.diagnosis, warehouses.serves);
  const serving = hasVersions(subject) ? await readServing(datahub, subject, at) : undefined;
  const versions = serving?.map(({ urn }) => urn) ?? [];
  const entities = new Map<string, Entity>();
  const hops = new Map<string, Hop>();
  /** Hops that were reached without passing a table. A file among them may be an export of one. */
  const nearSide = new Set([subject]);
  let arrivals: { from: Hop | undefined; urn: string; named: boolean }[] = [
    { from: undefined, urn: subject, named: true },
  ];
  let truncated = false;

  for (let depth = 0; arrivals.length > 0; depth++) {
    const unseen = [...new Set(arrivals.map(({ urn }) => urn))].filter((urn) => !hops.has(urn)).sort();
    const level = new Set(depth > max_depth ? [] : unseen.slice(0, max_entities - hops.size));
    truncated ||= level.size < unseen.length;
    const [read, neighbours] = await Promise.all([
      datahub.read(level, aspectsOf),
      datahub.graph.neighbours(
        [...level].filter((urn) => ASKS_GRAPH.includes(entityTypeOf(urn))),
        "UPSTREAM",
      ),
    ]);
    for (const [urn, entity] of read) entities.set(urn, entity);
    if (!entities.has(subject)) throw new NotFoundError(`DataHub has no ${subject}`);

    const reached: Hop[] = [];
    for (const { from, urn, named } of arrivals) {
      // The index lags, so an edge counts only if the aspect at its other end still declares it.
      if (
        !(level.has(urn) || hops.has(urn)) ||
        (from && !named && !claims(entities.get(urn), from.urn, entities.get(from.urn)))
      )
        continue;
      from?.upstreams.push(urn);
      if (from && nearSide.has(from.urn) && from.kind !== "table" && level.has(urn)) nearSide.add(urn);
      if (hops.has(urn)) continue;
      const removed = from && entities.has(urn) && !isLive(entities.get(urn));
      const hop: Hop = { urn, kind: removed ? "removed" : kind(urn), depth, upstreams: [] };
      hops.set(urn, hop);
      reached.push(hop);
    }

    arrivals = reached.flatMap((from) => {
      if (from.kind === "removed" || (from.kind === "boundary" && !nearSide.has(from.urn))) return [];
      if (nearestTables && from.kind === "table" && from.urn !== subject) return [];
      // A group's own training jobs are those of all its versions.
      if (from.urn === subject && versions.length > 0) return versions.map((urn) => ({ from, urn, named: true }));
      const aspects = entities.get(from.urn)?.aspects ?? {};
      const siblings = (aspects.siblings?.siblings ?? []).filter((urn) => kind(urn) !== from.kind);
      const named = [...new Set([...inputsOf(aspects), ...siblings])].filter((urn) => urn !== from.urn);
      const claimed = [
        ...claimantsOf(from.urn, named, neighbours.get(from.urn) ?? []),
        ...possibleLinks(from.urn, entities.get(from.urn)),
      ];
      return [
        ...named.map((urn) => ({ from, urn, named: true })),
        ...claimed.map((urn) => ({ from, urn, named: false })),
      ];
    });
  }

  for (const hop of hops.values()) {
    hop.upstreams = [...new Set(hop.upstreams)].sort();
    const leadsNowhere = hop.upstreams.every((urn) => hops.get(urn)?.kind === "removed");
    if (hop.kind === "pass-through" && leadsNowhere && STANDS_FOR_DATA.includes(entityTypeOf(hop.urn)))
      hop.kind = "gap";
  }
  replaceDeadEnds(hops, entities);
  const sorted = [...hops.values()].sort((a, b) => a.depth - b.depth || (a.urn < b.urn ? -1 : 1));
  const tables = await withSql(tablesOf(sorted, entities), hops, entities, { datahub, warehouses });
  const models = (serving ? versions : [subject]).flatMap((urn) => entities.get(urn) ?? []);
  const trained = models.map((model) => createdAt(model) ?? 0);
  const deployments = models.flatMap(({ aspects }) => aspects.mlModelProperties?.deployments ?? []);
  return {
    subject,
    hops: sorted.map((hop) => withoutBackEdges(hop, hops, entities)),
    tables,
    reads: readsOf(subject, hops, tables, entities),
    serving,
    trainedAt: trained.length > 0 && !trained.includes(0) ? Math.min(...trained) : undefined,
    deployments: [...new Set(deployments)].sort(),
    truncated,
  };
}

/** Siblings are followed both ways. Only the way that leads away from the subject is an edge worth drawing. */
function withoutBackEdges(hop: Hop, hops: Map<string, Hop>, entities: Map<string, Entity>): Hop {
  const siblings = entities.get(hop.urn)?.aspects.siblings?.siblings ?? [];
  const leadsBack = (urn: string): boolean => siblings.includes(urn) && (hops.get(urn)?.depth ?? 0) < hop.depth;
  return { ...hop, upstreams: hop.upstreams.filter((urn) => !leadsBack(urn)) };
}
