import { namedIn, sameName } from "../names.ts";
import { allChildren, child, children, isQueryNode, type Node, namesOf, textOf, unbracketed } from "../syntax-tree.ts";
import { structureOf, termOf, withParameters } from "./expressions.ts";
import {
  type Context,
  contextOf,
  type From,
  mapTerms,
  NO_TABLE,
  type Output,
  type Result,
  renamed,
  resultOf,
  seenThrough,
  termNamed,
  unlistedAmong,
} from "./result.ts";
import { conjunctsOf, filtered, isUniqueOn, product, type Rows, rowsOf, termOfRows } from "./rows.ts";
import { apply, isColumn, reachable, rewriter, type Term, through, type Variable, variable } from "./terms.ts";

const INNER = /^(?:Inner|Cross|Implicit|Natural|CrossApply|Lateral|Straight)$/;
const LEFT = /^(?:(?:Natural)?Left|OuterApply|LeftLateral)$/;
const RIGHT = /^(?:Natural)?Right$/;
const ALIASES = ["alias", "column_aliases", "alias_columns"];

function mapFrom({ input, items }: From, change: (term: Term) => Term): From {
  return {
    input: mapTerms(input, change),
    items: new Map([...items].map(([item, result]) => [item, mapTerms(result, change)])),
  };
}

function readItem(bracketed: Node, context: Context): From {
  const item = unbracketed(bracketed);
  if (item.type === "joined_table") {
    const { evaluation, items, outer } = context;
    const inner = contextOf(evaluation, outer);
    const from = readFrom(children(item, "left"), children(item, "joins"), { ...inner, items });
    const own = new Map([...from.items].filter(([node]) => !items.has(node)));
    return { ...from, items: item.fields.alias ? new Map([[item, from.input]]) : own };
  }
  const input = renamed(itemResult(item, context), [
    ...namesOf(item, "alias_columns"),
    ...namesOf(item, "column_aliases"),
  ]);
  return { input, items: new Map([[item, input]]) };
}

function itemResult(item: Node, context: Context): Result {
  const { evaluation } = context;
  if (evaluation.analysis.uses.has(item)) return evaluation.table(item, context);
  const inner = (/^(?:alias|lateral)$/.test(item.type) && child(item, "this")) || item;
  if (!isQueryNode(unbracketed(inner)) && inner.type !== "values") {
    // A table function's alias also names its column.
    const result = resultOf(variable("function", [structureOf(item, context, ALIASES)]), []);
    const alias = textOf(item, "alias");
    return { ...result, unlisted: (name) => termNamed(result, sameName(name, alias) ? "" : name) };
  }
  const { result, parameters } = withParameters(inner, context);
  if (parameters.length === 0) return result;
  const determinedBy = isUniqueOn([], result.rows) ? parameters : undefined;
  return seenThrough(variable("lateral", [termOfRows(result.rows), ...parameters], { determinedBy }), result);
}

/** Gives one side of a join variables of its own, where both read the same table. */
function apartFrom(taken: Rows, side: From): From {
  const ids = new Set(taken.variables.map(({ id }) => id));
  if (!side.input.rows.variables.some(({ id }) => ids.has(id))) return side;
  const copy: (term: Term) => Term = rewriter(
    (term) =>
      term.range && variable("copy", [term], { ...term.range, determinedBy: term.range.determinedBy?.map(copy) }),
  );
  const { input, items } = mapFrom(side, copy);
  const { variables, conditions } = input.rows;
  const rows = { variables: variables.map(copy) as Variable[], conditions: conditions.map(copy) };
  return apartFrom(taken, { items, input: { ...input, rows } });
}

/** The names that USING or NATURAL merges. */
function sharedNames(join: Node, left: Result, right: Result): string[] {
  if (!textOf(join, "kind").startsWith("Natural")) return namesOf(join, "using");
  if (left.open || right.open) return ["*"];
  return left.outputs.map(({ name }) => name).filter((name) => namedIn(right.outputs, name).length > 0);
}

function sideBySide(left: From, right: From, rows: Rows, merged: Output[], inPlace: boolean): From {
  const mergedAs = (output: Output): Output | undefined => merged.find(({ name }) => sameName(name, output.name));
  const others = ({ outputs }: Result): Output[] => outputs.filter((output) => !mergedAs(output));
  const placed = inPlace ? left.input.outputs.map((output) => mergedAs(output) ?? output) : others(left.input);
  const input = {
    rows,
    outputs: [...merged.filter((output) => !placed.includes(output)), ...placed, ...others(right.input)],
    ...unlistedAmong([left.input, right.input]),
    order: [],
  };
  return { input, items: new Map([...left.items, ...right.items]) };
}

/** An outer join changes the rows only if it can find several on its optional side. Otherwise it is a lookup. */
function outerJoin(kept: Rows, optional: Rows, conditions: Term[]): { rows: Rows; found: Variable } {
  const matches = filtered(optional, conditions);
  const own = new Set(optional.variables.map(({ id }) => id));
  const columns = reachable(conditions, (term) => (isColumn(term) ? [] : term.operands)).filter(isColumn);
  const isOwn = ({ operands }: Term): boolean => operands.some(({ id }) => own.has(id));
  if (!isUniqueOn(kept.variables, matches)) {
    const multiplicity = [termOfRows(optional), ...columns.filter(isOwn)];
    const found = variable("outer join", [termOfRows(matches)], { multiplicity });
    const { input } = apartFrom(kept, { input: { ...NO_TABLE, rows: rowsOf(found) }, items: new Map() });
    return { rows: product(kept, input.rows), found: input.rows.variables[0] as Variable };
  }
  const parameters = optional.variables.flatMap(({ range }) => range.determinedBy ?? []);
  const determinedBy = [...columns.filter((column) => !isOwn(column)), ...parameters];
  return { rows: kept, found: variable("outer join", [termOfRows(matches)], { determinedBy }) };
}

function joined(left: From, item: Node, join: Node, isRegrouped: boolean, context: Context): From {
  const within = (from: From): Context => ({
    ...contextOf(context.evaluation, context.outer, from),
    items: new Map([...context.items, ...from.items]),
  });
  const right = apartFrom(left.input.rows, readItem(item, within(left)));
  const [leftRows, rightRows] = [left.input.rows, right.input.rows];
  const both = within(sideBySide(left, right, product(leftRows, rightRows), [], false));
  const shared = sharedNames(join, left.input, right.input);
  const conditions = [
    ...shared.map((name) => apply("eq", [termNamed(left.input, name), termNamed(right.input, name)])),
    ...allChildren(join, ["this", "using"]).flatMap((condition) => conjunctsOf(termOf(condition, both))),
  ];

  const { dialect } = context.evaluation.analysis;
  const combine = (one: From, other: From, rows: Rows, mergeFrom: From[]): From => {
    const merged = shared.map((name) => {
      const terms = mergeFrom.map(({ input }) => termNamed(input, name));
      return { name, term: terms.length === 1 ? (terms[0] as Term) : apply("coalesce", terms) };
    });
    // Postgres and the standard put the columns of USING first, while SQLite and DuckDB leave them in place.
    return sideBySide(one, other, rows, merged, dialect === "sqlite" || dialect === "duckdb");
  };
  const kind = isRegrouped ? "" : textOf(join, "kind");
  if (INNER.test(kind)) return combine(left, right, filtered(both.rows, conditions), [left]);
  if (LEFT.test(kind)) {
    const { rows, found } = outerJoin(leftRows, rightRows, conditions);
    return combine(
      left,
      mapFrom(right, (term) => through(found, term)),
      rows,
      [left],
    );
  }
  if (RIGHT.test(kind)) {
    const { rows, found } = outerJoin(rightRows, leftRows, conditions);
    return combine(
      mapFrom(left, (term) => through(found, term)),
      right,
      rows,
      [right],
    );
  }
  const how = structureOf(join, both, ["this", "using", "on"]);
  const pair = variable("join", [how, termOfRows(leftRows), termOfRows(rightRows), apply("set", conditions)]);
  const sides = [left, right].map((side, at) => mapFrom(side, (term) => through(pair, apply(`side ${at}`, [term]))));
  return combine(sides[0] as From, sides[1] as From, rowsOf(pair), sides);
}

/** Reads a FROM clause from left to right, so that each item can refer to those before it. */
export function readFrom([first, ...others]: Node[], joins: Node[], context: Context): From {
  const comma: Node = { type: "", fields: { kind: "Implicit" } };
  const steps = [...others.map((item) => ({ ...comma, fields: { ...comma.fields, this: item } })), ...joins];
  const kinds = steps.map((join) => textOf(join, "kind"));
  // Joins do not group from left to right after a comma, or when their ON clauses are deferred.
  const isRegrouped =
    joins.some((join) => join.fields.deferred_condition) ||
    (kinds.includes("Implicit") && kinds.some((kind) => /Right|Full|Outer$/.test(kind)));
  let from = first ? readItem(first, context) : { input: NO_TABLE, items: new Map() };
  for (const join of steps)
    for (const item of children(join, "this")) from = joined(from, item, join, isRegrouped, context);
  return from;
}
