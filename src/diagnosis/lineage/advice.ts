import { listOf } from "../../base/text.ts";
import { ENGINE_OF_SCHEME, type WarehouseSettings } from "../../config/warehouses.ts";
import type { Entity } from "../../datahub/aspects.ts";
import { isModel } from "../../datahub/model-versions.ts";
import { entityTypeOf, nameOf, parseDatasetUrn, parseUrn } from "../../datahub/urn.ts";
import type { Diagnosis, HopEvidence } from "../diagnosis.ts";
import { linkAdvice } from "../summary.ts";
import { hopsNear } from "./linked.ts";
import type { DataSources, Lineage } from "./upstream.ts";

// Says what would let Vigil judge a hop that it could not reach. Each piece of advice can be followed as it is written.

/** Platforms that are queried through an engine of another name, with the URL schemes that can do so. */
const QUERIED_THROUGH: Record<string, string[]> = {
  glue: ["athena", "trino"],
  hive: ["trino", "databricks", "athena"],
  iceberg: ["trino", "athena"],
  "delta-lake": ["databricks", "trino"],
  cockroachdb: ["postgres"],
  timescaledb: ["postgres"],
  tidb: ["mysql"],
};

const same = (one: string | undefined, other: string | undefined): boolean =>
  one?.toLowerCase() === other?.toLowerCase();

/** The platform instance that starts a dataset's name. Connectors record it in an aspect of its own. */
function instanceOf(name: string, entity: Entity | undefined): string | undefined {
  const instance = parseUrn(entity?.aspects.dataPlatformInstance?.instance ?? "")?.parts[1];
  return instance && name.toLowerCase().startsWith(`${instance.toLowerCase()}.`) ? instance : undefined;
}

/** What to configure for a dataset that no connection serves. */
export function connectionAdvice(urn: string, entity: Entity | undefined, warehouses: WarehouseSettings[]): string {
  const { platform = "", name = "", env } = parseDatasetUrn(urn) ?? {};
  const own = warehouses.filter((one) => same(one.platform, platform));
  const parts = name.split(".");
  // No engine has more than database.schema.table, so any further part is an instance, recorded or not.
  const instance = instanceOf(name, entity) ?? (parts.slice(0, -3).join(".") || undefined);
  const entry = `a warehouse with platform: ${platform}${instance ? ` and platform_instance: ${instance}` : ""}`;

  if (own.length === 0) {
    const schemes = [platform.toLowerCase(), ...(QUERIED_THROUGH[platform.toLowerCase()] ?? [])];
    const urls = schemes.filter((scheme) => Object.hasOwn(ENGINE_OF_SCHEME, scheme)).map((scheme) => `${scheme}://`);
    if (urls.length === 0) return `list ${platform} under diagnosis.boundaries, because Vigil has no driver for it`;
    return `add ${entry}, whose url starts with ${urls.join(" or ")}, or list ${platform} under diagnosis.boundaries`;
  }
  const startsName = ({ platform_instance: given }: WarehouseSettings): boolean =>
    given !== undefined && same(name.slice(0, given.length + 1), `${given}.`);
  const ofInstance = own.filter((one) => startsName(one) || (!one.platform_instance && !instance));
  if (ofInstance.length === 0) {
    const given = listOf(own.map(({ platform_instance }) => platform_instance ?? "none"));
    return instance
      ? `set platform_instance: ${instance} on the ${platform} warehouse (it has ${given}), or add a warehouse with it if ${name} is on another server`
      : `remove platform_instance (${given}) from the ${platform} warehouse, because DataHub's name ${name} does not start with it, or add a warehouse without one`;
  }
  if (ofInstance.every((one) => one.env && !same(one.env, env)))
    return `remove env: ${ofInstance[0]?.env} from the ${platform} warehouse, because ${name} is in ${env}, or add a warehouse with env: ${env}`;
  return `add ${entry} whose url reaches ${name}, because the one that is configured is for another database`;
}

/** Replaces the general advice on unprobed hops with what fits this catalog and these settings. */
export async function withAdvice(diagnosis: Diagnosis, lineage: Lineage, sources: DataSources): Promise<Diagnosis> {
  const { datahub, warehouses, config } = sources;
  const { subject, hops, tables } = lineage;
  const byUrn = new Map(hops.map((hop) => [hop.urn, hop]));
  const unserved = diagnosis.unprobed.filter((urn) => byUrn.get(urn)?.kind === "table" && !warehouses.serves(urn));
  const entities = await datahub.read(unserved, ["dataPlatformInstance"]);
  const linkable = new Set(isModel(subject) ? hopsNear(subject, byUrn) : []);
  const link = linkAdvice(subject);

  const adviceFor = ({ urn, configure }: HopEvidence): string | null => {
    const isGap = byUrn.get(urn)?.kind === "gap";
    if (isGap && linkable.has(urn)) return link;
    if (isGap)
      return `ingest the lineage of the ${entityTypeOf(urn) === "dataset" ? "dataset" : "feature"} ${nameOf(urn)} into DataHub`;
    if (linkable.has(urn) && tables.some((table) => table.urn === urn && table.bare))
      return `ingest ${nameOf(urn)} into DataHub, or if that is not the table's full name there, ${link}`;
    return unserved.includes(urn) ? connectionAdvice(urn, entities.get(urn), config.warehouses) : configure;
  };
  const evidence = diagnosis.evidence.map((hop) =>
    hop.state === "unprobed" ? { ...hop, configure: adviceFor(hop) } : hop,
  );
  return { ...diagnosis, evidence };
}
