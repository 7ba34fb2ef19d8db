import { inDomain, resolveDomain } from "../datahub/domains.ts";
import type { Services } from "../services.ts";
import type { Filters } from "./api.ts";
import { resolveAsset } from "./assets.ts";
import { resolveOwner } from "./owners.ts";
import { dependenciesOfSelected, type Selection } from "./store/filters.ts";

// The memories that a person's filters choose, for listing, deciding by cause and exporting alike.

const ENTITIES_PER_PAGE = 5000;

/** Domains are read when they are asked for, since no verdict depends on them and so the ledger does not follow them. */
async function dependenciesIn({ datahub, ledger }: Services, given: string, among: Selection): Promise<string[]> {
  const domain = await resolveDomain(datahub, given);
  const members: string[] = [];
  for await (const page of dependenciesOfSelected(ledger, among, ENTITIES_PER_PAGE))
    members.push(...(await inDomain(datahub, domain, page)));
  return members;
}

/** `within` has further conditions. GMS is asked only about the domains of memories that meet all the others. */
export async function select(
  services: Services,
  { q, asset, owner, domain }: Filters,
  within: Pick<Selection, "status" | "undecided"> = {},
): Promise<Selection> {
  const [target, owners] = await Promise.all([
    asset ? resolveAsset(services, asset) : undefined,
    owner ? resolveOwner(services, owner) : undefined,
  ]);
  const selection = { ...within, words: q?.trim() || undefined, asset: target, owners };
  return domain ? { ...selection, dependencies: await dependenciesIn(services, domain, selection) } : selection;
}

/** A selection that must be whole, because something is decided on it. */
export async function selectExactly(...given: Parameters<typeof select>): Promise<Selection> {
  const selection = await select(...given);
  if (selection.asset?.problem) throw selection.asset.problem;
  return selection;
}
