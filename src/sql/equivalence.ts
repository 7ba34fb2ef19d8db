import { uniq } from "es-toolkit";
import type { Resolve } from "./analysis.ts";
import { analyse } from "./lineage/query.ts";
import { evaluate } from "./meaning/query.ts";
import { allTerms, type Result, renamed, termNamed } from "./meaning/result.ts";
import { filtered, isUniqueOn, termOfRows } from "./meaning/rows.ts";
import { significantText } from "./meaning/significant-text.ts";
import { apply, type Read, readsOf } from "./meaning/terms.ts";
import { namedIn } from "./names.ts";
import type { Query } from "./query.ts";
import { descendants } from "./syntax-tree.ts";
import { tablesOf } from "./tables.ts";

export type { Read } from "./meaning/terms.ts";

/** What a query computes, whatever its spelling. Only the functions of this file look inside it. */
export type Meaning = Result;

/** `ignoresDates` are dates that count as one another, because each run of the query has its own. */
export function meaningOf(query: Query, resolve: Resolve, ignoresDates: string[] = []): Meaning {
  const { tree, outputNames, directives } = query.syntax;
  const { analysis } = analyse(query, resolve);
  const result = renamed(
    evaluate(tree, analysis, ignoresDates),
    outputNames.map((name) => name.value),
  );
  // An INSERT without a column list fills the table's columns by position.
  const isPositional = query.statement === "insert" && outputNames.length === 0;
  const unread = [
    ...directives.filter((directive) => !directive.startsWith("/*+")),
    ...significantText(query, analysis, ignoresDates),
  ];
  // What the library left unparsed may read any column.
  const hasRaw = unread.length > 0 && descendants(tree).some(({ type }) => type === "raw");
  const everyColumn = tablesOf(query).map((name) => ({
    ...apply("unparsed"),
    read: { table: resolve(name)?.id ?? "", column: "*" },
  }));
  const conditions = [
    ...unread.map((text) => ({ ...apply(`text ${text}`), basis: hasRaw ? everyColumn : [] })),
    ...(isPositional ? [apply(`order ${result.outputs.map(({ name }) => name.toLowerCase())}`)] : []),
  ];
  return { ...result, rows: filtered(result.rows, conditions) };
}

/** Equal for queries that differ only in spelling, and never for queries that can give different results. */
export function fingerprintOf(query: Query, resolve: Resolve, options: { ignoresDates?: string[] } = {}): string {
  const meaning = meaningOf(query, resolve, options.ignoresDates);
  const label = JSON.stringify([query.dialect, meaning.outputs.map(({ name }) => name.toLowerCase())]);
  return apply(label, [termOfRows(meaning.rows), ...allTerms(meaning)]).id;
}

/**
 * How the result of one query can differ from another's. "rows" covers every column. Otherwise the rows are the same, and
 * these columns of the first are gone or have other values; `*` stands for those that could not be listed.
 */
export function compareMeanings(before: Meaning, after: Meaning): "rows" | string[] {
  if (termOfRows(before.rows).id !== termOfRows(after.rows).id) return "rows";
  const idsIn = (meaning: Meaning): ((name: string) => string | undefined) => {
    const listed = new Map<string, string>();
    for (const { name, term } of meaning.outputs)
      listed.set(name.toLowerCase(), `${listed.get(name.toLowerCase()) ?? ""}${term.id}`);
    return (name) => listed.get(name) ?? (meaning.open ? meaning.unlisted?.(name).id : undefined);
  };
  const [was, is] = [idsIn(before), idsIn(after)];
  const outputs = before.open ? [...before.outputs, ...after.outputs, { name: "*" }] : before.outputs;
  return uniq(outputs.map(({ name }) => name.toLowerCase())).filter((name) => was(name) !== is(name));
}

/** What decides a query's rows, and the values of some of its columns. `*` names them all. */
export function readsFor(meaning: Meaning, columns: string[]): Read[] {
  const areListed = columns.every((column) => column !== "*" && namedIn(meaning.outputs, column).length > 0);
  const values = [...(areListed ? [] : allTerms(meaning)), ...columns.map((column) => termNamed(meaning, column))];
  return readsOf([termOfRows(meaning.rows), ...values]);
}

/** Whether a query gives at most one row for any values of the columns for which `has` holds. */
export function hasKey(meaning: Meaning, has: (column: string) => boolean): boolean {
  const given = meaning.outputs.filter(({ name }) => has(name.toLowerCase())).map(({ term }) => term);
  return isUniqueOn(given, meaning.rows);
}
