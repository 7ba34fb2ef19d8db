import { uniq } from "es-toolkit";
import type { Entity } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { entityTypeOf } from "./urn.ts";

const STAND_IN_ASPECTS: Record<string, string[]> = { dataset: ["siblings"], mlModel: ["mlModelProperties"] };
const aspectsOf = (urn: string): string[] => ["ownership", ...(STAND_IN_ASPECTS[entityTypeOf(urn)] ?? [])];

/** A table's dbt twins, or a version's group: people own a model, and each retrain starts with no owners. */
const standInsOf = (entity: Pick<Entity, "aspects"> | undefined): string[] =>
  entity?.aspects.siblings?.siblings ?? entity?.aspects.mlModelProperties?.groups ?? [];

/** An entity's owners among those that have been read. An entity that has none takes those of its dbt twin, or its group. */
export function ownersIn(urn: string, read: (urn: string) => Pick<Entity, "aspects"> | undefined): string[] {
  const listed = (one: string): string[] => read(one)?.aspects.ownership?.owners.map(({ owner }) => owner) ?? [];
  return uniq(listed(urn).length > 0 ? listed(urn) : standInsOf(read(urn)).flatMap(listed));
}

/** Each entity's owners as they are now. */
export async function ownersByEntity(datahub: Pick<DataHub, "read">, urns: string[]): Promise<Map<string, string[]>> {
  const entities = await datahub.read(urns, aspectsOf);
  const ownersOf = (urn: string): string[] => ownersIn(urn, (one) => entities.get(one));
  const twins = urns.flatMap((urn) => (ownersOf(urn).length > 0 ? [] : standInsOf(entities.get(urn))));
  for (const [twin, entity] of await datahub.read(twins, aspectsOf)) entities.set(twin, entity);
  return new Map(urns.map((urn) => [urn, ownersOf(urn)]));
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
