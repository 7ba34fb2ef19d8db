import { AmbiguousError } from "../base/errors.ts";
import type { Aspects, Entity } from "../datahub/aspects.ts";
import { entityTypeOf, isUrn, nameOf } from "../datahub/urn.ts";
import type { Services } from "../services.ts";
import { allOwners, ownersAmong } from "./store/filters.ts";

// The owner that someone asks for memories about.

const profileAspectsOf = (urn: string): string[] =>
  entityTypeOf(urn) === "corpGroup"
    ? ["corpGroupInfo", "corpGroupEditableInfo"]
    : ["corpUserInfo", "corpUserEditableInfo"];

function namesOf(urn: string, entity: Entity | undefined): (string | undefined)[] {
  const profiles = Object.values(entity?.aspects ?? {}) as Aspects["corpUserInfo"][];
  return [nameOf(urn), ...profiles.flatMap(({ displayName, email }) => [displayName, email])];
}

/**
 * The URNs that an owner's id, display name or email address stands for, in any letter case. Only those that memories
 * escalate to are considered. An exact id needs no GMS, and covers both a user and a group that have it.
 */
export async function resolveOwner({ datahub, ledger }: Services, given: string): Promise<string[]> {
  if (isUrn(given)) return [given];
  const exact = await ownersAmong(ledger, [`urn:li:corpGroup:${given}`, `urn:li:corpuser:${given}`]);
  if (exact.length > 0) return exact;
  const known = await allOwners(ledger);
  const profiles = await datahub.read(known, profileAspectsOf);
  const fitting = known.filter((urn) =>
    namesOf(urn, profiles.get(urn)).some((name) => name?.toLowerCase() === given.toLowerCase()),
  );
  if (fitting.length <= 1) return fitting;
  throw new AmbiguousError(
    [`${fitting.length} owners are named ${given}: give one of these URNs`, ...fitting].join("\n  "),
    fitting,
  );
}
