import { countBy, uniq } from "es-toolkit";
import { type Aspects, type Entity, isLive } from "../datahub/aspects.ts";
import { entityOf, entityTypeOf, nameOf } from "../datahub/urn.ts";
import type { RunContext } from "../jobs/handler.ts";
import { loadMemories } from "../memory/store/memories.ts";
import type { NoticeGroup } from "./deliveries.ts";
import { isAboutMemory } from "./notices.ts";

export interface Owner {
  urn: string;
  name: string;
  /** As written in their DataHub profile. */
  slack: string | null;
}

const READ_TIMEOUT_MS = 5000;
const USER_ASPECTS = ["corpUserInfo", "corpUserEditableInfo", "corpUserStatus", "status"];
const GROUP_ASPECTS = ["corpGroupInfo", "corpGroupEditableInfo", "status"];

function contactOf(urn: string, aspects: Entity["aspects"] = {}): Owner {
  const edited = (aspects.corpUserEditableInfo ?? aspects.corpGroupEditableInfo) as Aspects["corpUserEditableInfo"];
  const ingested: Aspects["corpGroupInfo"] | undefined = aspects.corpUserInfo ?? aspects.corpGroupInfo;
  return {
    urn,
    name: edited?.displayName || ingested?.displayName || nameOf(urn),
    slack: edited?.slack || ingested?.slack || null,
  };
}

/**
 * Who answers for these notices now, the most affected first. A message can wait hours for its channel, so the owners
 * noted with the verdict are only what is left when DataHub names nobody or cannot be read.
 */
export async function ownersOf({ datahub, ledger, log }: RunContext, groups: NoticeGroup[]): Promise<Owner[]> {
  const read = (urns: string[], aspects: (urn: string) => string[]): Promise<Map<string, Entity>> =>
    datahub.read(urns, aspects, AbortSignal.timeout(READ_TIMEOUT_MS)).catch((err: unknown) => {
      log.warn({ err }, "cannot read owners; notifying with what the ledger has");
      return new Map();
    });
  const assetsOf = (group: NoticeGroup): string[] => [
    entityOf(group.entity),
    ...(isAboutMemory(group) ? [] : group.subjects),
  ];
  const [assets, stored] = await Promise.all([
    read(groups.flatMap(assetsOf), () => ["ownership"]),
    loadMemories(ledger, uniq(groups.filter(isAboutMemory).flatMap(({ subjects }) => subjects))),
  ]);
  const escalations = new Map(stored.map(({ memory }) => [memory.urn, memory.escalateTo]));
  const named = groups.flatMap((group) => {
    const current = [
      ...assetsOf(group).flatMap((urn) => assets.get(urn)?.aspects.ownership?.owners.map(({ owner }) => owner) ?? []),
      ...group.subjects.flatMap((urn) => escalations.get(urn) ?? []),
    ];
    return current.length > 0 ? uniq(current) : group.owners;
  });
  const counts = countBy(named, (urn) => urn);
  const urns = uniq(named).sort((a, b) => (counts[b] ?? 0) - (counts[a] ?? 0));
  const people = await read(urns, (urn) => (entityTypeOf(urn) === "corpGroup" ? GROUP_ASPECTS : USER_ASPECTS));
  const hasLeft = (person: Entity | undefined): boolean =>
    person !== undefined && (person.aspects.corpUserStatus?.status === "SUSPENDED" || !isLive(person));
  return urns.filter((urn) => !hasLeft(people.get(urn))).map((urn) => contactOf(urn, people.get(urn)?.aspects));
}
