import { uniq } from "es-toolkit";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import { columnUrn, entityTypeOf, parseDatasetUrn } from "../datahub/urn.ts";
import { walkDownstream } from "../diagnosis/lineage/downstream.ts";
import { type Impact, propagate, touches } from "../diagnosis/lineage/impact.ts";
import { reach } from "../diagnosis/lineage/reach.ts";
import { schemaOf } from "../diagnosis/lineage/tables.ts";
import { type Lineage, walkUpstream } from "../diagnosis/lineage/upstream.ts";
import { dialectOf } from "../sql/dialects.ts";
import type { Report } from "./api.ts";
import type { Comparison } from "./comparison.ts";

export const MAX_MODELS = 200;
/** One macro can change most of a project, which is far more than a diagnosis walks. */
export const MAX_ENTITIES = 100_000;
/** Each column is judged apart, against all of the table's changes. A wider table is judged whole. */
const MAX_COLUMNS_JUDGED = 500;
/** Judging holds up the daemon's other work. */
const COLUMNS_PER_PAGE = 50;

const EVERYTHING: Impact = { rows: "missing", columns: [], anyColumn: true };

type Path = Report["models"][number]["through"][number];

/** The lineage of each ML model below some entities, as it is before the branch. */
export async function modelsBelow(
  urns: string[],
  datahub: DataHub,
  { diagnosis }: Config,
): Promise<{ lineages: Lineage[]; truncated: boolean }> {
  const dialect = (urn: string): ReturnType<typeof dialectOf> => dialectOf(parseDatasetUrn(urn)?.platform ?? "");
  // SQL is only read here, so it takes a dialect and no connection. A boundary stops a diagnosis, but not a change.
  const warehouses = {
    serves: (urn: string) => dialect(urn) !== undefined,
    connectionOf: (urn: string) => ({ kind: dialect(urn) ?? "postgres" }),
  };
  const config = { diagnosis: { ...diagnosis, boundaries: [], max_entities: MAX_ENTITIES } };
  const below = await walkDownstream(urns, { datahub, config });
  const models = uniq([...urns.filter((urn) => entityTypeOf(urn) === "mlModel"), ...below.models]);
  const lineages: Lineage[] = [];
  for (const model of models.slice(0, MAX_MODELS))
    lineages.push(await walkUpstream(model, { datahub, warehouses, config }));
  const truncated = below.truncated || models.length > MAX_MODELS || lineages.some((one) => one.truncated);
  return { lineages, truncated };
}

/** What the branch does to each changed table's columns: the rules say, of a memory on each column. */
async function impactsOn(
  tables: string[],
  changed: Set<string>,
  datahub: DataHub,
  comparison: Comparison,
): Promise<Map<string, Impact>> {
  const impacts = new Map<string, Impact>();
  const read = await datahub.read(tables, ["siblings"]);
  for (const table of tables) {
    const twins = [table, ...(read.get(table)?.aspects.siblings?.siblings ?? [])];
    if (!twins.some((urn) => changed.has(urn))) continue;
    const schemas = await datahub.read(twins, ["schemaMetadata"]);
    const named = twins.flatMap((urn) => schemaOf(schemas.get(urn)).columns.map(({ name }) => name));
    const names = [...new Map(named.toReversed().map((name) => [name.toLowerCase(), name])).values()];
    const isByColumn = names.length > 0 && names.length <= MAX_COLUMNS_JUDGED;
    const probes = isByColumn ? names.map((name) => [columnUrn(table, name)]) : [[table]];
    const hit = (await comparison.findingsOn(probes, COLUMNS_PER_PAGE)).map((found) =>
      found.some(({ urn }) => twins.includes(urn)),
    );
    if (hit.every(Boolean)) impacts.set(table, EVERYTHING);
    else if (hit.some(Boolean)) impacts.set(table, { rows: null, columns: names.filter((_, at) => hit[at]) });
  }
  return impacts;
}

/** How changes reach one model. `others` are changed entities that are not tables, such as features, jobs and topics. */
function pathsTo(lineage: Lineage, impacts: Map<string, Impact>, others: Set<string>): Path[] {
  const { subject, hops, tables, reads } = lineage;
  const isTable = new Set(tables.map(({ urn }) => urn));
  const origins = [...impacts].flatMap(([urn, impact]) => (isTable.has(urn) ? { urn, impact, changed: urn } : []));
  const paths = new Map<string, Path>();
  const readersOf = (urn: string): string[] =>
    isTable.has(urn) ? [] : hops.flatMap((hop) => (hop.upstreams.includes(urn) ? hop.urn : []));
  for (const { urn: changed } of hops.filter(({ urn }) => others.has(urn) && !isTable.has(urn))) {
    for (const urn of reach([changed], readersOf).keys()) {
      if (isTable.has(urn)) origins.push({ urn, impact: EVERYTHING, changed });
      else if (urn === subject) paths.set(changed, { urn: changed, columns: null, changed: [changed] });
    }
  }
  for (const origin of origins) {
    const spread = propagate(tables, origin.urn, origin.impact);
    for (const [urn, used] of reads) {
      const impact = spread.get(urn);
      if (!impact) continue;
      const known =
        impact.rows || impact.anyColumn ? null : (used?.filter((name) => touches(impact, name)) ?? impact.columns);
      if (known?.length === 0) continue;
      const { columns = [], changed = [] } = paths.get(urn) ?? {};
      const merged = columns && known && uniq([...columns, ...known]).sort();
      paths.set(urn, { urn, columns: merged, changed: uniq([...changed, origin.changed]).sort() });
    }
  }
  return [...paths.values()];
}

/** `changed` are the entities that differ, and `meaningful` those of them whose change would affect a memory on the whole. */
export async function modelsReached(
  lineages: Lineage[],
  { changed, meaningful }: { changed: string[]; meaningful: string[] },
  datahub: DataHub,
  comparison: Comparison,
): Promise<Report["models"]> {
  const tables = new Set(lineages.flatMap((lineage) => lineage.tables.map(({ urn }) => urn)));
  const impacts = await impactsOn([...tables], new Set(changed), datahub, comparison);
  // A dbt twin's change is its table's, and an ephemeral model's is in the SQL of those that select from it.
  const others = [...(await datahub.read(meaningful, ["siblings", "datasetProperties"])).values()]
    .filter(({ aspects }) => aspects.datasetProperties?.customProperties?.materialization !== "ephemeral")
    .filter(({ aspects }) => !aspects.siblings?.siblings.some((twin) => tables.has(twin)))
    .map(({ urn }) => urn);
  return lineages
    .map((lineage) => ({ urn: lineage.subject, through: pathsTo(lineage, impacts, new Set(others)) }))
    .filter(({ through }) => through.length > 0);
}
