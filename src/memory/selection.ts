import { inDomain, resolveDomain } from "../datahub/domains.ts";
import { isUrn } from "../datahub/urn.ts";
import { binder } from "../ledger/binder.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import type { Filters } from "./api.ts";
import { onAsset, onEntities, resolveAsset } from "./assets.ts";
import type { Stored } from "./memory.ts";
import { matchingAll } from "./recall/word-queries.ts";
import { allDependencies } from "./store.ts";

// The memories that a person's filters choose, for listing, deciding by cause and exporting alike.

const ENTITIES_PER_PAGE = 5000;
const MEMORIES_PER_PAGE = 500;

export interface Selection {
  /** A condition on the table `memories`. */
  where(bind: (value: unknown) => string): string;
  /** Why DataHub could not be asked about the asset, so that memories on its siblings may be missing. */
  problem?: unknown;
}

/** Domains are read when they are asked for, since no verdict depends on them and so the ledger does not follow them. */
async function dependenciesIn({ datahub, ledger }: Services, given: string): Promise<string[]> {
  const domain = await resolveDomain(datahub, given);
  const members: string[] = [];
  for await (const page of allDependencies(ledger, ENTITIES_PER_PAGE))
    members.push(...(await inDomain(datahub, domain, page)));
  return members;
}

export async function select(services: Services, { q, asset, owner, domain }: Filters): Promise<Selection> {
  const [target, members] = await Promise.all([
    asset ? resolveAsset(services, asset) : undefined,
    domain ? dependenciesIn(services, domain) : undefined,
  ]);
  const owners = owner && (isUrn(owner) ? [owner] : [`urn:li:corpuser:${owner}`, `urn:li:corpGroup:${owner}`]);
  return {
    problem: target?.problem,
    where(bind) {
      const indexed = [q?.trim() && matchingAll(q, bind), target && onAsset(target, bind)].filter(Boolean);
      const conditions = [
        indexed.length > 0 && `urn in (select urn from memory_search where ${indexed.join(" and ")})`,
        members && onEntities(members, bind),
        owners && `escalate_to && ${bind(owners)}::text[]`,
      ];
      return conditions.filter(Boolean).join(" and ") || "true";
    },
  };
}

/** A selection that must be whole, because something is decided on it. */
export async function selectExactly(services: Services, filters: Filters): Promise<Selection> {
  const selection = await select(services, filters);
  if (selection.problem) throw selection.problem;
  return selection;
}

export function narrowed(selection: Selection, condition: Selection["where"]): Selection {
  return { ...selection, where: (bind) => `${selection.where(bind)} and ${condition(bind)}` };
}

/** Pages through the selected memories, in the order of their URNs. */
export async function* selected(sql: Sql, selection: Selection): AsyncGenerator<Stored[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const { values, bind } = binder();
    const page: Stored[] = await sql.query(
      `select body as memory, revision from memories where ${selection.where(bind)} and urn > ${bind(after)}
       order by urn limit ${MEMORIES_PER_PAGE}`,
      values,
    );
    if (page.length > 0) yield page;
    after = page[MEMORIES_PER_PAGE - 1]?.memory.urn;
  }
}
