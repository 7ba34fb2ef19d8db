import { uniq } from "es-toolkit";
import { AmbiguousError, NotFoundError } from "../base/errors.ts";
import { type Entity, isLive } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { entityTypeOf, nameOf } from "./urn.ts";

/** The URN of a domain that is given by its URN, or by its name or id in any letter case. */
export async function resolveDomain(datahub: DataHub, given: string): Promise<string> {
  const isNamed = ({ urn, aspects }: Entity): boolean =>
    [aspects.domainProperties?.name, nameOf(urn)].some((name) => name?.toLowerCase() === given.toLowerCase());
  const found: string[] = [];
  if (given.startsWith("urn:li:domain:")) found.push(...(await datahub.read([given], [])).keys());
  else
    for await (const page of datahub.scroll("domain", ["domainKey", "domainProperties"]))
      found.push(...page.filter(isNamed).map(({ urn }) => urn));
  const [only, other] = found;
  if (only === undefined) throw new NotFoundError(`DataHub has no domain ${given}`);
  if (other === undefined) return only;
  throw new AmbiguousError(
    [`${found.length} domains are named ${given}: give one of these URNs`, ...found].join("\n  "),
    found,
  );
}

/** Returns the URNs that are in a domain or in one nested below it. A sibling's domain counts too. */
export async function inDomain(datahub: DataHub, domain: string, urns: string[]): Promise<string[]> {
  const entities = await datahub.read(urns, (urn) =>
    entityTypeOf(urn) === "dataset" ? ["domains", "siblings"] : ["domains"],
  );
  const siblingsOf = (urn: string): string[] => entities.get(urn)?.aspects.siblings?.siblings ?? [];
  const unread = urns.flatMap(siblingsOf).filter((urn) => !entities.has(urn));
  for (const [urn, sibling] of await datahub.read(unread, ["domains", "status"]))
    if (isLive(sibling)) entities.set(urn, sibling);
  const domainsOf = (urn: string): string[] =>
    [urn, ...siblingsOf(urn)].flatMap((twin) => entities.get(twin)?.aspects.domains?.domains ?? []);

  const parents = new Map<string, string | undefined>();
  for (let level = uniq(urns.flatMap(domainsOf)); level.length > 0; ) {
    const read = await datahub.read(level, ["domainProperties"]);
    for (const urn of level) parents.set(urn, read.get(urn)?.aspects.domainProperties?.parentDomain);
    level = uniq(level.flatMap((urn) => parents.get(urn) ?? [])).filter((urn) => !parents.has(urn));
  }
  const within = new Set([domain]);
  for (const outer of within) for (const [urn, parent] of parents) if (parent === outer) within.add(urn);
  return urns.filter((urn) => domainsOf(urn).some((each) => within.has(each)));
}
