import { groupBy, maxBy, uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError, messageOf } from "../../base/errors.ts";
import { missingColumn, requireUnique } from "../../datahub/name-errors.ts";
import type { NameResolver } from "../../datahub/name-resolver.ts";
import { type Lookup, type NamedEntity, urnsNamed } from "../../datahub/names.ts";
import { columnUrn, entityOf, entityTypeOf, isUrn, nameOf, parseDatasetUrn } from "../../datahub/urn.ts";
import { dialectOf } from "../../sql/dialects.ts";
import { type FoundQuery, parseAnyDialect, queriesIn } from "../../sql/embedded.ts";
import { loadParser } from "../../sql/parse.ts";
import { isRefusal } from "../../sql/query.ts";
import { tablesOf } from "../../sql/tables.ts";
import { type TableUsage, usedColumns } from "../../sql/used-columns.ts";
import { isQuery, MAX_DEPENDENCIES } from "../fields.ts";

// Turns the names and queries that agents give into the URNs that a memory depends on.

/** A query in the text only adds to what was declared, so a slow search must not hold the recording up. */
const INFERENCE_TIMEOUT_MS = 5000;

/** What each table of a query may be. A table that the memory already rests on settles a name, and needs no search. */
async function lookUpTables(resolver: NameResolver, { query }: FoundQuery, declared: string[]): Promise<Lookup[]> {
  const tables = uniq(declared.map(entityOf)).filter((urn) => entityTypeOf(urn) === "dataset");
  const names = tablesOf(query).map(({ parts }) => parts);
  if (names.length > MAX_DEPENDENCIES) throw new InputError(`a query may read at most ${MAX_DEPENDENCIES} tables`);
  const known = await resolver.byUrn(names.flatMap((parts) => urnsNamed(parts, tables)));
  const settled = (parts: string[]): NamedEntity[] => {
    const fitting = known.filter(({ urn, columns }) => columns.length > 0 && urnsNamed(parts, tables).includes(urn));
    return fitting.every(({ urn }) => fitting[0]?.twins.includes(urn)) ? fitting.slice(0, 1) : [];
  };
  const open = names.filter((parts) => settled(parts).length === 0);
  const searched = await resolver.entities(open);
  return names.map((parts) => {
    const fitting = searched[open.indexOf(parts)] ?? settled(parts);
    const chosen = fitting.filter(({ twins }) => twins.some((twin) => tables.includes(twin)));
    const matches = (chosen.length > 0 ? chosen : fitting).map((entity) => ({ entity, column: null }));
    return { name: parts.join("."), matches, misses: [] };
  });
}

/** How a query uses those of its tables that have one match. */
async function usageOf({ text, query }: FoundQuery, lookups: Lookup[]): Promise<TableUsage[]> {
  const tables = new Map(
    lookups.flatMap(({ name, matches: [only, other] }) => (only && !other ? [[name, only.entity] as const] : [])),
  );
  // Only now is the dialect known, and it decides whether "paid" is a column or a string.
  const platforms = [...tables.values()].map(({ urn }) => parseDatasetUrn(urn)?.platform ?? "");
  const [dialect = query.dialect] = platforms.flatMap((platform) => dialectOf(platform) ?? []);
  const native = dialect === query.dialect ? query : (await loadParser()).parse(text, dialect);
  return usedColumns(isRefusal(native) ? query : native, ({ parts }) => {
    const table = tables.get(parts.join("."));
    return table && { id: table.urn, columns: table.columns };
  });
}

const columnUrns = ({ table, columns }: TableUsage): string[] => columns.map((column) => columnUrn(table, column));

async function dependenciesOfQuery(resolver: NameResolver, given: string, declared: string[]): Promise<string[]> {
  const text = given.replace(/^```\w*|```$/g, "");
  const query = parseAnyDialect(await loadParser(), text);
  if (isRefusal(query)) {
    const remedy = query.code === "template" ? ": name its tables as the warehouse does" : "";
    throw new InputError(`a query in dependsOn cannot be used, because ${query.why}${remedy}`);
  }
  const lookups = await lookUpTables(resolver, { text, query }, declared);
  if (lookups.length === 0) throw new InputError("a query in dependsOn reads no table");
  const tables = requireUnique(lookups).map(({ entity }) => entity);
  return (await usageOf({ text, query }, lookups)).flatMap((usage) => {
    const [unlisted] = usage.unlisted;
    if (unlisted !== undefined)
      throw new InputError(
        missingColumn(usage.table, unlisted, tables.find(({ urn }) => urn === usage.table)?.columns ?? []),
      );
    return usage.readsAll || usage.columns.length === 0 ? [usage.table] : columnUrns(usage);
  });
}

/** Past the limit, the tables with the most columns are depended on whole, which misses no drop or retype. */
function withinLimit(urns: string[]): string[] {
  if (urns.length <= MAX_DEPENDENCIES) return urns;
  const [table, widest = []] = maxBy(Object.entries(groupBy(urns, entityOf)), ([, group]) => group.length) ?? [];
  if (!table || widest.length === 1) throw new InputError(`a memory may rest on at most ${MAX_DEPENDENCIES} entities`);
  return withinLimit([table, ...urns.filter((urn) => entityOf(urn) !== table)]);
}

/** The URNs that some URNs, names and queries stand for, sorted. URNs alone cost no request. */
export async function resolveDependencies(resolver: NameResolver, given: string[]): Promise<string[]> {
  const others = uniq(given).filter((each) => !isUrn(each));
  const declared = [...given.filter(isUrn), ...(await resolver.resolve(others.filter((each) => !isQuery(each))))];
  const used: string[] = [];
  for (const query of others.filter(isQuery)) used.push(...(await dependenciesOfQuery(resolver, query, declared)));
  return withinLimit(uniq([...declared, ...used])).sort();
}

export interface Inference {
  /** What the queries in a text use, beyond what was declared. */
  inferred: string[];
  warnings: string[];
}

async function infer(resolver: NameResolver, queries: FoundQuery[], declared: string[]): Promise<Inference> {
  const [used, warnings]: [string[], string[]] = [[], []];
  const rested = new Set(declared.map(entityOf));
  for (const found of queries) {
    const lookups = await lookUpTables(resolver, found, declared);
    for (const { name, matches } of lookups.filter((lookup) => lookup.matches.length !== 1)) {
      const why = matches.length === 0 ? "DataHub's search does not find" : `has ${matches.length} candidates`;
      warnings.push(`A query in the text reads ${name}, which ${why}. To watch it, give its columns in dependsOn.`);
    }
    const usages = await usageOf(found, lookups);
    // Prose can parse as SQL, and then its words are taken for columns that do not exist.
    const isSound = usages.every(({ unlisted }) => unlisted.length === 0);
    for (const usage of usages) {
      // A star adds no columns: the query still runs when one that it does not name is dropped.
      const twins = lookups.flatMap(({ matches }) => matches).find(({ entity }) => entity.urn === usage.table)
        ?.entity.twins;
      const isUnwatched = usage.columns.length === 0 && !twins?.some((twin) => rested.has(twin));
      used.push(...(isSound && isUnwatched ? [usage.table] : columnUrns(usage)));
      if (usage.unlisted.length > 0)
        warnings.push(
          `A query in the text uses ${usage.unlisted.join(", ")}, which DataHub does not list for ${nameOf(usage.table)}.`,
        );
    }
  }
  const added = uniq(used).filter((urn) => !declared.includes(urn));
  const inferred = added.slice(0, MAX_DEPENDENCIES - declared.length);
  if (inferred.length < added.length)
    warnings.push(`The queries in the text use more columns than the ${MAX_DEPENDENCIES} that a memory may rest on.`);
  return { inferred, warnings: uniq(warnings) };
}

/** What the queries in a memory's text use. It never fails: what it cannot resolve becomes a warning. */
export async function inferDependencies(resolver: NameResolver, text: string, declared: string[]): Promise<Inference> {
  try {
    const inference = infer(resolver, await queriesIn(text), declared);
    return await pTimeout(inference, { milliseconds: INFERENCE_TIMEOUT_MS, message: "DataHub did not answer in time" });
  } catch (error) {
    return { inferred: [], warnings: [`The queries in the text added no columns: ${messageOf(error)}`] };
  }
}
