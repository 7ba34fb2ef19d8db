import { type Join, rangesToDelete, type SelectClauses, selectsOf } from "./clauses.ts";
import { isClock } from "./clock.ts";
import { isDateUnit, leadingDate } from "./durations.ts";
import { lexTrusted } from "./lexer.ts";
import { writtenName } from "./lineage/select.ts";
import { sameName } from "./names.ts";
import { isRefusal, type Query, type TableRef } from "./query.ts";
import {
  allChildren,
  child,
  children,
  descendants,
  isQueryNode,
  type Node,
  namesOf,
  textOf,
  unbracketed,
} from "./syntax-tree.ts";
import { fromItems, isRealTable, type TableUse, tableUses } from "./tables.ts";
import { closingBracket, contains, keywordAt, type Range, type Token } from "./tokens.ts";

interface Cte extends Range {
  node: Node;
}

/** The ranges to delete so that a query no longer reads its own table, or undefined if it still would. */
export function selfFilterRanges(query: Query, isSelf: (table: TableRef) => boolean): Range[] | undefined {
  const { tokens, tree } = query.syntax;
  const uses = tableUses(query);
  const selfUses = uses.filter((use) => isRealTable(use) && isSelf({ parts: use.parts }));
  if (selfUses.length === 0) return [];
  const selects = selectsOf(tokens);
  const nodes = descendants(tree);
  const items = nodes
    .filter((node) => node.type === "select")
    .flatMap((select) => fromItems(select).map((item) => ({ item, select })));
  const deleted: Range[] = [];
  const isLive = (index: number): boolean => !deleted.some((range) => contains(range, index));
  const readsSelf = (range: Range): boolean => selfUses.some((use) => contains(range, use.start) && isLive(use.start));

  /** The positions of a joined item's columns outside its join, if it is joined only for the filters' sake. */
  function filterColumns(join: Join, select: SelectClauses): number[] | undefined {
    const found = items.find(
      ({ item }) => contains(join, positionOf(item)) && ownerOf(selects, positionOf(item)) === select,
    );
    if (!found) return undefined;
    const columns = columnsOf(found.item, found.select, uses).filter(
      (index) => !contains(join, index) && isLive(index),
    );
    if (!columns.every((index) => select.filters.some((filter) => contains(filter, index)))) return undefined;
    if (join.keywords.includes("anti")) return columns;
    if (children(found.select, "expressions").some((item) => item.type === "star" && !item.fields.table))
      return undefined;
    // A cross join of the table itself would multiply rows, unlike one of a watermark taken from it.
    const isWatermark =
      /^(?:,|cross)$/.test(join.keywords[0] ?? "") && !uses.some((use) => use.node === found.item && isRealTable(use));
    return columns.length > 0 && (isWatermark || join.keywords[0] === "left") ? columns : undefined;
  }

  function clean(range: Range): void {
    const inside = selects.filter((select) => contains(range, select.start));
    const prune = (select: SelectClauses, columns: number[]): void => {
      const isUnwanted = (conjunct: Range): boolean =>
        !isLive(conjunct.start) || readsSelf(conjunct) || columns.some((index) => contains(conjunct, index));
      const ranges = select.filters.flatMap((filter) => rangesToDelete(tokens, filter, isUnwanted));
      deleted.push(...ranges);
    };
    for (const select of inside) prune(select, []);
    for (const select of inside.toReversed()) {
      for (const join of select.joins.toReversed().filter(readsSelf)) {
        const columns = filterColumns(join, select);
        if (!columns) continue;
        prune(select, columns);
        deleted.push(join);
      }
    }
  }

  // A CTE that still reads the table once its own filters are gone counts as the table from then on.
  const lists = nodes
    .map((node) => children(node, "ctes").map((cte) => cteRange(tokens, cte)))
    .filter((list) => list.length > 0);
  const dropped = new Set<Cte>();
  for (const cte of lists.flat().sort((a, b) => a.end - b.end)) {
    clean(cte);
    if (!readsSelf(cte)) continue;
    dropped.add(cte);
    deleted.push(cte);
    selfUses.push(...uses.filter((use) => use.cte === cte.node));
  }
  const whole = { start: 0, end: tokens.length };
  clean(whole);
  if (readsSelf(whole)) return undefined;
  return [...deleted, ...lists.flatMap((list) => listPunctuation(tokens, list, dropped))];
}

/** The innermost SELECT round a token. */
function ownerOf(selects: SelectClauses[], index: number): SelectClauses | undefined {
  return selects.findLast((select) => contains(select, index));
}

function positionOf(item: Node): number {
  return (child(item, "alias") ?? child(item, "name"))?.token ?? -1;
}

/** Where a SELECT refers to one of its FROM items. An unqualified name counts only if the item is known to have it. */
function columnsOf(item: Node, select: Node, uses: TableUse[]): number[] {
  const alias = textOf(item, "alias") || textOf(item, "name");
  const definition = uses.find((use) => use.node === item)?.cte ?? item;
  const body = descendants(child(definition, "this") ?? definition).find((node) => node.type === "select");
  const names = [
    ...namesOf(definition, "columns"),
    ...namesOf(item, "column_aliases"),
    ...children(body, "expressions").map(writtenName),
  ];
  const isOwn = (node: Node): boolean =>
    node.fields.table
      ? sameName(textOf(node, "table"), alias)
      : names.some((name) => sameName(name, textOf(node, "name")));
  return allChildren(select, ["with", "from"])
    .flatMap((clause) => descendants(clause))
    .filter((node) => (node.type === "column" || (node.type === "star" && node.fields.table)) && isOwn(node))
    .map((node) => (child(node, "table") ?? child(node, "name"))?.token ?? -1);
}

function cteRange(tokens: Token[], node: Node): Cte {
  const start = child(node, "alias")?.token ?? tokens.length;
  let open = keywordAt(tokens, start + 1) === "(" ? closingBracket(tokens, start + 1) : start + 1;
  while (open < tokens.length && keywordAt(tokens, open) !== "(") open++;
  return { node, start, end: closingBracket(tokens, open) + 1 };
}

/** The commas that dropped CTEs leave behind, and WITH itself if none is left. */
function listPunctuation(tokens: Token[], list: Cte[], dropped: Set<Cte>): Range[] {
  const firstKept = list.findIndex((cte) => !dropped.has(cte));
  const start = list[0]?.start ?? 0;
  if (firstKept < 0)
    return [{ start: start - (keywordAt(tokens, start - 1) === "recursive" ? 2 : 1), end: list.at(-1)?.end ?? start }];
  return list.flatMap((cte, index) => {
    const comma = index < firstKept ? cte.end : cte.start - 1;
    return dropped.has(cte) ? [{ start: comma, end: comma + 1 }] : [];
  });
}

/** The ranges to delete to remove each lower bound of a column against the clock or one of these dates. */
export function dateFilterRanges(query: Query, dates: string[]): Range[] {
  const { tokens, parse } = query.syntax;
  const isRunDate = (node: Node): boolean =>
    isClock(node) || (node.type === "literal" && dates.includes(leadingDate(textOf(node, "value")) ?? ""));
  const isColumn = (node: Node): boolean => node.type === "column" && !isClock(node);
  const select = lexTrusted("SELECT", query.dialect);

  function isLowerBound({ start, end }: Range): boolean {
    const parsed = parse([
      ...select,
      ...tokens.slice(start, end).map((token, index) => (index === 0 ? { ...token, spaced: true } : token)),
    ]);
    const [condition] = isRefusal(parsed) ? [] : children(parsed, "expressions").map(unbracketed);
    if (!condition || condition.fields.not) return false;
    const [left = [], right = []] = children(condition, "left", "right", "this", "low").map((side) =>
      descendants(side),
    );
    const bounds = (value: Node[], bound: Node[]): boolean =>
      value.some(isColumn) &&
      !value.some((node) => isRunDate(node) || isQueryNode(node)) &&
      bound.some(isRunDate) &&
      !bound.some((node) => isColumn(node) && !isDateUnit(textOf(node, "name")));
    return (
      (/^(?:gt|gte|between|eq)$/.test(condition.type) && bounds(left, right)) ||
      (/^(?:lt|lte|eq)$/.test(condition.type) && bounds(right, left))
    );
  }
  return selectsOf(tokens).flatMap(({ filters }) =>
    filters.flatMap((filter) => rangesToDelete(tokens, filter, isLowerBound)),
  );
}
