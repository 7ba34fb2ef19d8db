import { countBy, uniq } from "es-toolkit";
import type { Logger } from "../base/log.ts";
import { type Aspects, type Entity, isLive } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import { ownersByEntity } from "../datahub/owners.ts";
import { entityOf, entityTypeOf, nameOf } from "../datahub/urn.ts";
import { type NoticeGroup, type Subjects, topicOf } from "./model.ts";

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
 * The current owners for these notices, the most affected first. A message can wait hours for its channel, so the owners
 * noted with the verdict are used only when DataHub names nobody or cannot be read.
 */
export async function ownersOf(
  { datahub, log }: { datahub: DataHub; log: Logger },
  groups: NoticeGroup[],
  { contactsOf }: Subjects,
): Promise<Owner[]> {
  const read: DataHub["read"] = (urns, aspects) =>
    datahub.read(urns, aspects, AbortSignal.timeout(READ_TIMEOUT_MS)).catch((err: unknown) => {
      log.warn({ err }, "cannot read owners; notifying with what the ledger has");
      return new Map();
    });
  const assetsOf = (group: NoticeGroup): string[] => [
    entityOf(group.entity),
    ...(topicOf(group) === "models" ? group.subjects : []),
    ...(group.diagnosis?.metric ? [group.diagnosis.metric.model] : []),
  ];
  const [assetOwners, contacts] = await Promise.all([
    ownersByEntity({ read }, groups.flatMap(assetsOf)),
    contactsOf(uniq(groups.flatMap(({ subjects }) => subjects))),
  ]);
  const named = groups.flatMap((group) => {
    const current = [
      ...assetsOf(group).flatMap((urn) => assetOwners.get(urn) ?? []),
      ...group.subjects.flatMap((urn) => contacts.get(urn) ?? []),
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
