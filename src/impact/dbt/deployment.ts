import { groupBy, maxBy } from "es-toolkit";
import { InputError } from "../../base/errors.ts";
import { listOf } from "../../base/text.ts";
import type { Stamp } from "../../datahub/aspects.ts";
import type { DataHub } from "../../datahub/client.ts";
import { nameOf, parseDatasetUrn } from "../../datahub/urn.ts";
import type { DbtProject } from "../api.ts";

/** A dbt node that DataHub's connector has ingested. */
export interface Ingested {
  id: string;
  urn: string;
  env: string;
  /** Its platform instance, or "" for none. */
  instance: string;
  /** Its database, where the connector includes one, its schema and its name. The connector may have lower-cased them. */
  address: string[];
  ephemeral: boolean;
  run: Stamp["run"];
}

const DBT_DATASETS = String.raw`platform.keyword:"urn\:li\:dataPlatform\:dbt"`;

export const packageOf = (id: string): string | undefined => id.split(".")[1];

async function allIngested(datahub: DataHub): Promise<Ingested[]> {
  const found: Ingested[] = [];
  for await (const page of datahub.scroll("dataset", ["datasetProperties", "dataPlatformInstance"], DBT_DATASETS)) {
    for (const { urn, aspects, stamps } of page) {
      const { dbt_unique_id: id = "", materialization } = aspects.datasetProperties?.customProperties ?? {};
      const parsed = parseDatasetUrn(urn);
      if (parsed?.platform !== "dbt" || !/^(?:model|snapshot|seed|source)\./.test(id)) continue;
      const parts = parsed.name.split(".");
      const stated = aspects.dataPlatformInstance?.instance;
      const instance = stated ? nameOf(stated) : parts.slice(0, -3).join(".");
      const address = parts.slice(instance ? instance.split(".").length : 0);
      const ephemeral = materialization === "ephemeral";
      found.push({ id, urn, env: parsed.env, instance, address, ephemeral, run: stamps.datasetProperties?.run });
    }
  }
  return found;
}

const labelOf = ({ env, instance }: Ingested): string => (instance ? `${env} (platform instance ${instance})` : env);

/** The nodes of the env and platform instance into which a project is ingested, by unique id. */
export async function findDeployment(project: DbtProject, datahub: DataHub): Promise<Map<string, Ingested>> {
  const all = await allIngested(datahub);
  // Packages are shared between projects, so only the root project's own nodes identify it.
  const own = all.filter(({ id }) => packageOf(id) === project.name);
  const places = Object.values(groupBy(own, labelOf)).map(([first]) => first as Ingested);
  if (places.length === 0) {
    const others = [...new Set(all.flatMap(({ id }) => packageOf(id) ?? []))].sort();
    const known = others.length > 0 ? `only of ${listOf(others, 5)}` : "or of any other";
    throw new InputError(
      `DataHub has no nodes of the dbt project "${project.name}", ${known}: ingest its main branch with DataHub's dbt connector first`,
    );
  }
  const { env, platformInstance } = project;
  const asked = places
    .filter((place) => env === undefined || place.env === env.toUpperCase())
    .filter(
      ({ instance }) => platformInstance === undefined || instance.toLowerCase() === platformInstance.toLowerCase(),
    );
  const production = asked.filter((place) => place.env === "PROD");
  const [chosen, another] = production.length > 0 ? production : asked;
  if (!chosen || another) {
    throw new InputError(
      `DataHub has the dbt project "${project.name}" in ${listOf(places.map(labelOf).sort(), 10)}: choose one with --env and --platform-instance`,
    );
  }
  const deployed = all.filter((node) => labelOf(node) === labelOf(chosen));
  // Unless ingestion is stateful, a node that has moved leaves its old entity behind.
  return new Map(
    Object.entries(groupBy(deployed, ({ id }) => id)).map(([id, copies]) => [
      id,
      maxBy(copies, ({ run }) => run?.time ?? 0) as Ingested,
    ]),
  );
}
