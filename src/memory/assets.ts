import { uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { NotFoundError } from "../base/errors.ts";
import { missingColumn, requireUnique, unknownName } from "../datahub/name-errors.ts";
import { NameResolver } from "../datahub/name-resolver.ts";
import { columnsNamed, readingsOf, urnsNamed } from "../datahub/names.ts";
import { GmsError } from "../datahub/refusals.ts";
import { columnUrn, entityTypeOf, isUrn } from "../datahub/urn.ts";
import { binder } from "../ledger/binder.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import { dependencyOf } from "./rules/reach.ts";

// The asset that someone asks for memories about.

/** Someone is waiting, and a URN can be answered for without GMS. */
const LOOKUP_TIMEOUT_MS = 3000;

export interface Asset {
  /** An entity and its siblings. */
  entities: string[];
  /** Null for the whole entity. */
  column: string | null;
  /** Why DataHub could not be asked, so that siblings may be missing. */
  problem?: unknown;
}

type Bind = (value: unknown) => string;

/** A column's URN in lower case and with a plain path, ending in a dot so that a struct is a prefix of its fields. */
const COLUMN_KEY = String.raw`regexp_replace(lower(dependency), '\[(version|type|key)=[^]]*\]\.?|\.?\)$', '', 'g') || '.'`;

/** SQL for `memory_search` that keeps the memories which depend on any of some entities, whole or by column. */
export function onEntities(entities: string[], bind: Bind): string {
  return `urn in (select memory from watches where direct and entity = any (${bind(entities)}::text[]))`;
}

/** SQL for `memory_search` that keeps the memories on any of some columns. Siblings often disagree on case. */
export function onColumns(columns: Asset[], bind: Bind): string {
  const urns = columns.flatMap(({ entities, column }) =>
    column === null ? [] : entities.map((entity) => columnUrn(entity, column.replace(/^\[key\]\./, ""))),
  );
  return `exists (
    select from (select ${COLUMN_KEY} as key from unnest(depends_on) dependency) had,
      (select ${COLUMN_KEY} as key from unnest(${bind(urns)}::text[]) dependency) wanted
    where starts_with(had.key, wanted.key) or starts_with(wanted.key, had.key))`;
}

/** SQL for `memory_search` that keeps the memories on an asset: for a column, those on it or on its whole table. */
export function onAsset(asset: Asset, bind: Bind): string {
  const direct = onEntities(asset.entities, bind);
  if (asset.column === null) return direct;
  return `${direct} and (depends_on && ${bind(asset.entities)}::text[] or ${onColumns([asset], bind)})`;
}

/** Something that DataHub has lost is still known while a memory rests on it, so that recall can say what happened. */
async function isRemembered(sql: Sql, asset: Asset): Promise<boolean> {
  const { values, bind } = binder();
  const conditions = [onEntities(asset.entities, bind), ...(asset.column === null ? [] : [onColumns([asset], bind)])];
  return (await sql.query(`select from memory_search where ${conditions.join(" and ")} limit 1`, values)).length > 0;
}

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
  const rows = await sql.query<{ entity: string }>(
    `select distinct entity from watches, unnest($1::text[]) ending
     where direct and strpos(lower(entity collate "default"), lower(ending)) > 0`,
    [readings.map(({ parts }) => `${parts.at(-1)},`)],
  );
  const tables = rows.map(({ entity }) => entity).filter((urn) => entityTypeOf(urn) === "dataset");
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

/** Finds an asset by its URN or its name. One that neither DataHub nor any memory knows is an error. */
export function resolveAsset(services: Services, given: string): Promise<Asset> {
  return isUrn(given) ? assetOfUrn(services, given) : assetOfName(services, given);
}
