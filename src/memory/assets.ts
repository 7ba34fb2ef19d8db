import { uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { NotFoundError } from "../base/errors.ts";
import { missingColumn, requireUnique, unknownName } from "../datahub/name-errors.ts";
import { NameResolver } from "../datahub/name-resolver.ts";
import { columnsNamed, readingsOf, urnsNamed } from "../datahub/names.ts";
import { GmsError } from "../datahub/refusals.ts";
import { entityTypeOf, isUrn } from "../datahub/urn.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import { dependencyOf } from "./rules/reach.ts";
import { type Asset, isRemembered } from "./store/filters.ts";
import { dependenciesContaining } from "./store/watches.ts";

// The asset that someone asks for memories about.

/** Someone is waiting, and a URN can be answered for without GMS. */
const LOOKUP_TIMEOUT_MS = 3000;

async function assetOfUrn({ datahub, ledger }: Services, urn: string): Promise<Asset> {
  const { entity, column } = dependencyOf(urn);
  const asset: Asset = { entities: [entity], column };
  const reading = new NameResolver(datahub).byUrn([entity], AbortSignal.timeout(LOOKUP_TIMEOUT_MS));
  const [found] = await pTimeout(reading, {
    milliseconds: LOOKUP_TIMEOUT_MS + 500,
    message: "GMS did not answer in time",
  }).catch((error: unknown) => {
    // GMS answers 400 for a type of entity that it does not have.
    if (!(error instanceof GmsError && error.status === 400)) asset.problem = error;
    return [];
  });
  if (found) asset.entities = found.twins;
  const exists = found && (column === null || columnsNamed(column, found.columns).length > 0);
  if (exists || asset.problem || (await isRemembered(ledger, asset))) return asset;
  throw new NotFoundError(
    found && column !== null
      ? missingColumn(entity, column, found.columns)
      : `DataHub has no entity ${entity} (URNs are case-sensitive)`,
  );
}

/** The tables that memories rest on and that a name may mean, whatever DataHub now has. */
async function rememberedTables(sql: Sql, name: string): Promise<Asset[]> {
  const readings = readingsOf(name);
  const entities = await dependenciesContaining(
    sql,
    readings.map(({ parts }) => `${parts.at(-1)},`),
  );
  const tables = entities.filter((urn) => entityTypeOf(urn) === "dataset");
  return readings.map(({ parts, column }) => ({ entities: urnsNamed(parts, tables), column }));
}

async function assetOfName({ datahub, ledger }: Services, name: string): Promise<Asset> {
  const lookups = await new NameResolver(datahub).lookUp([name]);
  const [match] = lookups.some(({ matches }) => matches.length > 0) ? requireUnique(lookups) : [];
  if (match) return { entities: match.entity.twins, column: match.column };
  const misses = lookups.flatMap((lookup) => lookup.misses);
  const dropped = misses.map(({ entity, column }) => ({ entities: entity.twins, column }));
  const remembered: Asset[] = [];
  for (const asset of [...dropped, ...(await rememberedTables(ledger, name))])
    if (await isRemembered(ledger, asset)) remembered.push(asset);
  const [first] = remembered;
  if (!first) throw new NotFoundError(lookups.map(unknownName).join());
  const alike = remembered.filter(({ column }) => column === first.column);
  return { entities: uniq(alike.flatMap(({ entities }) => entities)), column: first.column };
}

/** Finds an asset by its URN or its name. One that DataHub has lost is still known while a memory rests on it. */
export function resolveAsset(services: Services, given: string): Promise<Asset> {
  return isUrn(given) ? assetOfUrn(services, given) : assetOfName(services, given);
}
