import { uniq } from "es-toolkit";
import type { DataHub } from "./client.ts";

/** An entity's owners as they are now; with none, its dbt twin's; with none again, those of the `others` concerned. */
export async function currentOwners(
  datahub: Pick<DataHub, "read">,
  urn: string,
  others: string[] = [],
): Promise<string[]> {
  const aspectsOf = (one: string): string[] =>
    one.startsWith("urn:li:dataset:") ? ["ownership", "siblings"] : ["ownership"];
  const entities = await datahub.read([urn, ...others], aspectsOf);
  const twins = entities.get(urn)?.aspects.siblings?.siblings ?? [];
  for (const [twin, entity] of await datahub.read(twins, aspectsOf)) entities.set(twin, entity);
  const ownersOf = (urns: string[]): string[] =>
    uniq(urns.flatMap((one) => entities.get(one)?.aspects.ownership?.owners.map(({ owner }) => owner) ?? [])).sort();
  return [[urn], twins, others].map(ownersOf).find((owners) => owners.length > 0) ?? [];
}
