import { compact, uniq } from "es-toolkit";
import { columnUrn } from "../../datahub/urn.ts";
import { binder } from "../../ledger/binder.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";
import type { ListedStatus } from "../fields.ts";
import type { Stored } from "../model.ts";
import { loneTermOf, matchingAll } from "../recall/word-queries.ts";
import type { Status } from "../rules/finding.ts";

// Queries for the memories that fit some filters.

const MEMORIES_PER_PAGE = 500;

/** An entity or a column that memories may rest on. */
export interface Asset {
  /** An entity and its siblings. */
  entities: string[];
  /** Null for the whole entity. */
  column: string | null;
  /** Why DataHub could not be asked, so that siblings may be missing. */
  problem?: unknown;
}

/** The memories that meet every one of these conditions. */
export interface Selection {
  words?: string;
  asset?: Asset;
  /** It depends directly on one of these. */
  dependencies?: string[];
  /** It escalates to one of these. */
  owners?: string[];
  urns?: string[];
  status?: Status;
  listedAs?: ListedStatus;
  /** It is suspect or expired, and has not been superseded. */
  undecided?: true;
}

type Bind = (value: unknown) => string;
type Table = "memories" | "memory_search";

/** Recall withholds a memory that has not expired only if its document is unpublished or deleted. */
const LISTED_AS: Record<ListedStatus, string> = {
  VALID: "status = 'VALID' and not withheld",
  SUSPECT: "status = 'SUSPECT' and not withheld",
  EXPIRED: "status = 'EXPIRED'",
  UNPUBLISHED: "status <> 'EXPIRED' and withheld",
};

/** A column's URN in lower case and with a plain path, ending in a dot so that a struct is a prefix of its fields. */
const COLUMN_KEY = String.raw`regexp_replace(lower(dependency), '\[(version|type|key)=[^]]*\]\.?|\.?\)$', '', 'g') || '.'`;

/** SQL for `memory_search` that keeps the memories which depend on any of some entities, whole or by column. */
function onEntities(entities: string[], bind: Bind): string {
  return `urn in (select memory from watches where direct and entity = any (${bind(entities)}::text[]))`;
}

/** SQL for `memory_search` that keeps the memories on any of some columns. Siblings often disagree on case. */
function onColumns(columns: Asset[], bind: Bind): string {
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

/** A selection's conditions, by the table that has their columns. Either table has a row for every memory. */
function conditionsOf(selection: Selection, bind: Bind): Record<Table, string[]> {
  const { words, asset, dependencies, owners, urns, status, listedAs, undecided } = selection;
  return {
    memory_search: compact([
      words && matchingAll(words, bind),
      asset && onAsset(asset, bind),
      dependencies && onEntities(dependencies, bind),
      listedAs && LISTED_AS[listedAs],
    ]),
    memories: compact([
      owners && `escalate_to && ${bind(owners)}::text[]`,
      urns && `urn = any (${bind(urns)}::text[])`,
      status && `status = ${bind(status)}`,
      undecided && "status in ('SUSPECT', 'EXPIRED') and not superseded",
    ]),
  };
}

/** SQL that keeps the selected rows of one of the two tables. It joins the other only if a condition needs it. */
function conditionOn(table: Table, selection: Selection, bind: Bind): string {
  const conditions = conditionsOf(selection, bind);
  const other = table === "memories" ? "memory_search" : "memories";
  const joined = conditions[other].join(" and ");
  return (
    compact([...conditions[table], joined && `urn in (select urn from ${other} where ${joined})`]).join(" and ") ||
    "true"
  );
}

/** Pages through the selected memories, in the order of their URNs. */
export async function* selected(sql: Sql, selection: Selection): AsyncGenerator<Stored[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const { values, bind } = binder();
    const page: Stored[] = await sql.query(
      `select body as memory, revision from memories where ${conditionOn("memories", selection, bind)} and urn > ${bind(after)}
       order by urn limit ${MEMORIES_PER_PAGE}`,
      values,
    );
    if (page.length > 0) yield page;
    after = page[MEMORIES_PER_PAGE - 1]?.memory.urn;
  }
}

/** Pages through the entities that the selected memories depend on directly. */
export function dependenciesOfSelected(sql: Sql, selection: Selection, size: number): AsyncGenerator<string[]> {
  const { values, bind } = binder();
  // `pagesOf` gives the first two values.
  const [after, limit] = [bind(null), bind(null)];
  const chosen = `select urn from memory_search where ${conditionOn("memory_search", selection, bind)}`;
  const query = `select distinct entity as key from watches where direct and memory in (${chosen}) and entity > ${after}
    order by entity limit ${limit}`;
  return pagesOf(sql, query, size, values.slice(2));
}

/** SQL for counts that add up to each status's. It reads as few rows as the selection allows. */
function countsOf(selection: Selection, bind: Bind): string {
  const condition = conditionOn("memory_search", selection, bind);
  if (condition === "true") return "table memory_counts";
  const matches = `select listed_as(status, withheld) as listed, 1 as memories from memory_search where ${condition}`;
  const { words = "", ...others } = selection;
  const term = Object.values(others).every((filter) => filter === undefined) && loneTermOf(words);
  if (!term) return matches;
  // The holders of one word are already counted, and are all valid but for the few that this finds.
  return `with other as (${matches} and listed_as(status, withheld) in ('SUSPECT', 'EXPIRED', 'UNPUBLISHED'))
    table other union all select 'VALID', -memories from other
    union all select 'VALID', memories from word_counts where word = ${bind(term)}`;
}

export async function countByStatus(sql: Sql, selection: Selection): Promise<Record<ListedStatus, number>> {
  const { values, bind } = binder();
  const groups = await sql.query<{ listed: ListedStatus; count: number }>(
    `select listed, sum(memories)::int as count from (${countsOf(selection, bind)}) counted group by listed`,
    values,
  );
  const found = Object.fromEntries(groups.map(({ listed, count }) => [listed, count]));
  return { VALID: 0, SUSPECT: 0, EXPIRED: 0, UNPUBLISHED: 0, ...found };
}

/** Every user and group that a memory escalates to. */
export async function allOwners(sql: Sql): Promise<string[]> {
  const query = "select distinct unnest(escalate_to) as urn from memories order by urn";
  return (await sql.query<{ urn: string }>(query)).map(({ urn }) => urn);
}

/** Those of some users and groups that a memory escalates to. */
export async function ownersAmong(sql: Sql, urns: string[]): Promise<string[]> {
  // Counting reads the index. A test for existence would scan the table, expecting an early match.
  const query =
    "select urn from unnest($1::text[]) given (urn) where (select count(*) from memories where escalate_to @> array[given.urn]) > 0";
  return (await sql.query<{ urn: string }>(query, [urns])).map(({ urn }) => urn);
}

export function loadNewest(sql: Sql, selection: Selection, limit: number, offset: number): Promise<Stored[]> {
  const { values, bind } = binder();
  return sql.query(
    `select body as memory, revision from memories where urn in (
       select urn from memory_search where ${conditionOn("memory_search", selection, bind)}
       order by recorded_at desc, urn limit ${bind(limit)} offset ${bind(offset)}
     ) order by recorded_at desc, urn`,
    values,
  );
}

/** Whether any memory depends on exactly this entity or column. */
export async function isRemembered(sql: Sql, asset: Asset): Promise<boolean> {
  const { values, bind } = binder();
  const conditions = [onEntities(asset.entities, bind), ...(asset.column === null ? [] : [onColumns([asset], bind)])];
  return (await sql.query(`select from memory_search where ${conditions.join(" and ")} limit 1`, values)).length > 0;
}

/** The newest servable memories on some columns, and as many on their whole tables. */
export function loadNear(sql: Sql, subjects: Asset[], except: string, limit: number): Promise<Stored[]> {
  const entities = uniq(subjects.flatMap((subject) => subject.entities));
  const { values, bind } = binder();
  // Sorting comes first, so that only as many have their columns compared as it takes to fill the limit.
  const newest = `select urn, depends_on from memory_search
    where ${onEntities(entities, bind)} and not withheld and urn <> ${bind(except)} order by recorded_at desc offset 0`;
  return sql.query(
    `with nearby as (${newest})
     select body as memory, revision from memories where urn = any (array(
       (select urn from nearby where ${onColumns(subjects, bind)} limit ${limit}) union
       (select urn from nearby where depends_on && ${bind(entities)}::text[] limit ${limit})))`,
    values,
  );
}
