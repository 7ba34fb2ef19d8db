import { uniq } from "es-toolkit";
import type { DataHub } from "./client.ts";

/** Reads an entity's owners. If it has none, this falls back to its siblings' owners, and then to those of `others`. */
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
