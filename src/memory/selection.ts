import { inDomain, resolveDomain } from "../datahub/domains.ts";
import type { Services } from "../services.ts";
import type { Filters } from "./api.ts";
import { resolveAsset } from "./assets.ts";
import { resolveOwner } from "./owners.ts";
import type { Selection } from "./store/filters.ts";
import { allDependencies } from "./store/watches.ts";

// The memories that a person's filters choose, for listing, deciding by cause and exporting alike.

const ENTITIES_PER_PAGE = 5000;

/** Domains are read when they are asked for, since no verdict depends on them and so the ledger does not follow them. */
async function dependenciesIn({ datahub, ledger }: Services, given: string): Promise<string[]> {
  const domain = await resolveDomain(datahub, given);
  const members: string[] = [];
  for await (const page of allDependencies(ledger, ENTITIES_PER_PAGE))
    members.push(...(await inDomain(datahub, domain, page)));
  return members;
}

export async function select(services: Services, { q, asset, owner, domain }: Filters): Promise<Selection> {
  const [target, members, owners] = await Promise.all([
    asset ? resolveAsset(services, asset) : undefined,
    domain ? dependenciesIn(services, domain) : undefined,
    owner ? resolveOwner(services, owner) : undefined,
  ]);
  return { words: q?.trim() || undefined, asset: target, dependencies: members, owners };
}

/** A selection that must be whole, because something is decided on it. */
export async function selectExactly(services: Services, filters: Filters): Promise<Selection> {
  const selection = await select(services, filters);
  if (selection.asset?.problem) throw selection.asset.problem;
  return selection;
}
