import { clockEdits, isClock } from "./clock.ts";
import { leadingDate } from "./durations.ts";
import { dateFilterRanges, selfFilterRanges } from "./incremental.ts";
import { isRefusal, type Query, type Refusal, type TableRef } from "./query.ts";
import { descendants, type Node } from "./syntax-tree.ts";
import { type BoundTable, tableEdits } from "./table-edits.ts";
import { applyEdits, type Edit, type Token } from "./tokens.ts";

export interface FullRefreshOptions {
  isSelf(table: TableRef): boolean;
  /** Used only if no filter reads the table itself. An empty list still removes lower bounds against the clock. */
  dropsDates?: string[];
}

export interface BindOptions {
  table(ref: TableRef): BoundTable;
  /** Replacements for the date part of literals. */
  dates?: Record<string, string>;
  /** "YYYY-MM-DD HH:MM:SS", which replaces every reading of the clock. */
  now?: string;
}

/** The query as a full refresh would run it, without dbt's incremental filter. */
export function fullRefreshOf(query: Query, { isSelf, dropsDates }: FullRefreshOptions): Query | Refusal {
  const own = selfFilterRanges(query, isSelf);
  if (!own)
    return { code: "self_reference", why: "it reads the table that it builds, and not only to filter its input" };
  const ranges = own.length === 0 && dropsDates ? dateFilterRanges(query, dropsDates) : own;
  if (ranges.length === 0) return query;
  const tokens = applyEdits(
    query.syntax.tokens,
    ranges.map((range) => ({ ...range, tokens: [] })),
  );
  const tree = query.syntax.parse(tokens);
  return isRefusal(tree) ? tree : { ...query, syntax: { ...query.syntax, tokens, tree } };
}

export function datesOf({ syntax }: Query): { dates: string[]; readsClock: boolean } {
  const dates = new Set(syntax.tokens.flatMap((token) => dateOfToken(token) ?? []));
  return { dates: [...dates].sort(), readsClock: descendants(syntax.tree).some(isClock) };
}

/** Points a query at real tables and at another time. The caller checks that every table is a declared input. */
export function bind(query: Query, { table, dates = {}, now }: BindOptions): Query {
  const edits = [
    ...tableEdits(query, table),
    ...dateEdits(query.syntax.tokens, dates),
    ...(now ? clockEdits(query, now) : []),
  ];
  const tokens = applyEdits(query.syntax.tokens, edits);
  const { outputNames, directives, parse } = query.syntax;
  let tree: Node | undefined;
  const syntax = {
    tokens,
    outputNames,
    directives,
    parse,
    // A bound query is usually only printed, which must work even where the library cannot parse a trusted filter.
    get tree(): Node {
      const parsed = tree ?? parse(tokens);
      if (isRefusal(parsed)) throw new Error(`The bound query cannot be analysed, because ${parsed.why}`);
      tree = parsed;
      return tree;
    },
  };
  return { ...query, syntax };
}

function dateOfToken(token: Token): string | undefined {
  return token.kind === "string" ? leadingDate(token.value) : undefined;
}

function dateEdits(tokens: Token[], dates: Record<string, string>): Edit[] {
  return tokens.flatMap((token, index) => {
    const old = dateOfToken(token);
    const date = old && dates[old];
    if (!old || !date) return [];
    if (leadingDate(date) !== date) throw new Error("A date to bind must be YYYY-MM-DD");
    const swapped = { ...token, text: token.text.replace(old, date), value: token.value.replace(old, date) };
    return [{ start: index, end: index + 1, tokens: [swapped] }];
  });
}
