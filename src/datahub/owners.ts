import { uniq } from "es-toolkit";
import type { DataHub } from "./client.ts";

const aspectsOf = (urn: string): string[] =>
  urn.startsWith("urn:li:dataset:") ? ["ownership", "siblings"] : ["ownership"];

/** Each entity's owners as they are now. An entity that has none takes those of its dbt twin. */
export async function ownersByEntity(datahub: Pick<DataHub, "read">, urns: string[]): Promise<Map<string, string[]>> {
  const entities = await datahub.read(urns, aspectsOf);
  const listed = (urn: string): string[] =>
    entities.get(urn)?.aspects.ownership?.owners.map(({ owner }) => owner) ?? [];
  const sourcesOf = (urn: string): string[] =>
    listed(urn).length > 0 ? [urn] : (entities.get(urn)?.aspects.siblings?.siblings ?? []);
  const unread = urns.flatMap(sourcesOf).filter((urn) => !entities.has(urn));
  for (const [twin, entity] of await datahub.read(unread, aspectsOf)) entities.set(twin, entity);
  return new Map(urns.map((urn) => [urn, uniq(sourcesOf(urn).flatMap(listed))]));
}

/** An entity's owners or, if neither it nor its twin has any, those of the `others` concerned. */
export async function currentOwners(
  datahub: Pick<DataHub, "read">,
  urn: string,
  others: string[] = [],
): Promise<string[]> {
  const owners = await ownersByEntity(datahub, [urn, ...others]);
  const own = owners.get(urn) ?? [];
  return (own.length > 0 ? own : uniq([...owners.values()].flat())).sort();
}
