import { isSetReturningName } from "../functions.ts";
import { hasCall, isAggregate } from "../lineage/expressions.ts";
import { outputName } from "../lineage/select.ts";
import { sameName } from "../names.ts";
import { child, children, descendants, functionName, type Node, namesOf, numberOf, textOf } from "../syntax-tree.ts";
import { meaningfulFields, starOf, structureOf, termOf } from "./expressions.ts";
import { readFrom } from "./joins.ts";
import {
  allTerms,
  type Context,
  contextOf,
  type Evaluation,
  mapTerms,
  type Outer,
  type Output,
  type Result,
  seenThrough,
  termNamed,
  unlistedAmong,
} from "./result.ts";
import { determinedBy, filtered, product, type Rows, rowsOf, termOfRows } from "./rows.ts";
import { apply, distinctTerms, isColumn, rewriter, type Term, through, variable } from "./terms.ts";

/** The clauses that have a rule here. Any other is taken to choose among the rows, as a limit does. */
const HANDLED = "with from joins expressions windows where_clause group_by having qualify order_by distinct".split(" ");

/** Finding the keys that follow from the others takes quadratic time. */
const MAX_KEYS_REDUCED = 50;

interface Grouping {
  rows: Rows;
  /** Turns a term over the input's rows into one over the groups. */
  lift(term: Term): Term;
}

/** A key that the others determine splits no group, so adding one changes no row. */
function essentialKeys(keys: Term[], rows: Rows): Term[] {
  let kept = distinctTerms(keys);
  for (const key of kept.length > MAX_KEYS_REDUCED ? [] : kept) {
    const others = kept.filter((other) => other !== key);
    if (determinedBy(others, rows)(key)) kept = others;
  }
  return kept;
}

/** `sets` stands for a clause with ROLLUP, CUBE or GROUPING SETS, which can give a group several rows. */
function grouping(input: Rows, keys: Term[], sets?: Term): Grouping {
  const essential = essentialKeys(keys, input);
  const isKey = (has: (name: string) => boolean): boolean => !sets && essential.every(({ id }) => has(id));
  // With no key there is a row even for an empty input.
  const label = keys.length > 0 ? "group" : "total";
  const group = variable(label, [termOfRows(input), sets ?? apply("set", essential)], { isKey });
  const keyIds = new Set(keys.map(({ id }) => id));
  const lift = rewriter((term) => {
    if (term.id === group.id) return term;
    return keyIds.has(term.id) || term.isAggregate || term.range || isColumn(term) ? through(group, term) : undefined;
  });
  return { rows: rowsOf(group), lift };
}

export function withoutDuplicates(result: Result): Result {
  const { rows, lift } = grouping(result.rows, allTerms(result));
  return { ...mapTerms(result, lift), rows };
}

function expressionOf(item: Node): Node {
  return (item.type === "alias" && !item.fields.column_aliases && child(item, "this")) || item;
}

function expandStar(star: Node, source: Result, context: Context): Output[] {
  const excluded = namesOf(star, "except");
  const renames = children(star, "rename").map((identifier) => textOf(identifier, "name"));
  const replacements = children(star, "replace").flatMap((replacement) =>
    children(replacement, "this").map((value) => ({
      name: textOf(replacement, "alias"),
      term: termOf(value, context),
    })),
  );
  const unlisted = [...replacements.map(({ name }) => name), ...renames.filter((_, at) => at % 2 === 0)]
    .filter((name) => !source.outputs.some((output) => sameName(output.name, name)))
    .map((name) => ({ name, term: termNamed(source, name) }));
  return [...source.outputs, ...unlisted]
    .filter((output) => !excluded.some((name) => sameName(name, output.name)))
    .map((output) => {
      const { term } = replacements.find(({ name }) => sameName(name, output.name)) ?? output;
      const at = renames.findIndex((name, index) => index % 2 === 0 && sameName(name, output.name));
      return { name: (at >= 0 && renames[at + 1]) || output.name, term };
    });
}

function selectList(items: Node[], context: Context): Result {
  const outputs: Output[] = [];
  const stars: Pick<Result, "open" | "unlisted">[] = [];
  for (const item of items) {
    const expression = expressionOf(item);
    const isPlainStar =
      item.type === "star" && meaningfulFields(item, ["table", "except", "replace", "rename"]).length === 0;
    if (isPlainStar) {
      const source = starOf(item, context);
      outputs.push(...expandStar(item, source, context));
      const { open, unlisted } = source;
      // Which of the unknown columns it leaves out is part of what they are.
      const marked = (term: Term): Term =>
        open && item.fields.except ? apply(`except ${namesOf(item, "except").sort()}`.toLowerCase(), [term]) : term;
      if (unlisted) stars.push({ open, unlisted: (name) => (name === "*" ? marked(unlisted(name)) : unlisted(name)) });
    } else if (item.type === "star" || hasCall(expression, (call) => functionName(call) === "columns")) {
      const term = termOf(item, context);
      stars.push({ open: true, unlisted: (name) => apply(`matched ${name.toLowerCase()}`, [term]) });
    } else {
      outputs.push({ name: outputName(item), term: termOf(expression, context) });
    }
  }
  return { ...context.input, outputs, ...unlistedAmong(stars) };
}

/** A key of GROUP BY or ORDER BY. An ordinal that falls on a star's column has no expression to be bound to. */
export function keyTerm(key: Node, listed: () => Result, context: Context): Term {
  const ordinal = context.evaluation.analysis.bindings.has(key) ? undefined : numberOf(key);
  if (ordinal === undefined && !sameName(textOf(key, "name"), "all")) return termOf(key, context);
  const result = listed();
  const output = result.open || ordinal === undefined ? undefined : result.outputs[ordinal - 1];
  return output?.term ?? apply(`position ${ordinal}`, allTerms(result));
}

function groupingOf(select: Node, context: Context): Grouping | undefined {
  const [clause, items] = [child(select, "group_by"), children(select, "expressions")];
  const aggregates = children(select, "expressions", "having", "order_by").some((node) => hasCall(node, isAggregate));
  if (!clause) return aggregates ? grouping(context.rows, []) : undefined;
  const written = children(clause, "expressions");
  if (clause.fields.all && written.length === 0) {
    const isOverRows = (node: Node): boolean => isAggregate(node) || node.type === "window_function";
    return grouping(
      context.rows,
      allTerms(
        selectList(
          items.filter((item) => !descendants(item).some(isOverRows)),
          context,
        ),
      ),
    );
  }
  const keys = written.map((key) => keyTerm(key, () => selectList(items, { ...context, known: new Map() }), context));
  const hasSets =
    meaningfulFields(clause, ["expressions"]).length > 0 ||
    written.some((key) => /^(?:rollup|cube|grouping.sets|tuple)$/.test(functionName(key)));
  return grouping(context.rows, keys, hasSets ? structureOf(clause, context) : undefined);
}

/** A set-returning function in the select list joins each row to that function's rows. */
function expanded(result: Result, items: Node[], context: Context, lift: Grouping["lift"]): Result {
  const calls = items
    .map(expressionOf)
    .filter((item) => hasCall(item, (call) => isSetReturningName(functionName(call))))
    .map((item) => lift(termOf(item, context)));
  if (calls.length === 0) return result;
  const row = variable("expansion", [apply("set", calls)]);
  const isExpanded = (term: Term): boolean => calls.some(({ id }) => id === term.id);
  return {
    ...mapTerms(result, (term) => (isExpanded(term) ? through(row, term) : term)),
    rows: product(result.rows, rowsOf(row)),
  };
}

export function orderOf(query: Node, listed: Result, context: Context): Term[] {
  return children(child(query, "order_by"), "expressions").map((sort) =>
    apply("sort", [
      structureOf(sort, context, ["this"]),
      ...children(sort, "this").map((key) => keyTerm(key, () => listed, context)),
    ]),
  );
}

/** Applies a limit, a sample, DISTINCT ON or any other clause that is not in `handled`. `keys` are those of DISTINCT ON. */
export function narrowed(query: Node, result: Result, context: Context, handled: string[], keys: Term[] = []): Result {
  if (meaningfulFields(query, handled).length === 0) return result;
  const clauses = structureOf({ ...query, type: "clauses" }, context, [...handled, "distinct_on"]);
  const isSingle = numberOf(child(child(query, "limit"), "this")) === 1;
  const isKey = (has: (name: string) => boolean): boolean =>
    isSingle || (keys.length > 0 && keys.every(({ id }) => has(id)));
  const basis = [termOfRows(result.rows), clauses, apply("set", keys), ...result.order];
  return seenThrough(variable("choice", basis, { isKey }), result);
}

export function selectResult(select: Node, outer: Outer | undefined, evaluation: Evaluation): Result {
  const items = children(select, "expressions");
  const from = readFrom(
    children(child(select, "from"), "expressions"),
    children(select, "joins"),
    contextOf(evaluation, outer),
  );
  const context = { ...contextOf(evaluation, outer, from), windows: children(select, "windows") };
  const conditionsIn = (clause: string): Term[] =>
    children(child(select, clause), "this").map((node) => termOf(node, context));

  // Each clause is computed for the rows that the clauses before it leave.
  context.rows = filtered(context.rows, conditionsIn("where_clause"));
  const groups = groupingOf(select, context);
  const lift = groups?.lift ?? ((term: Term): Term => term);
  context.rows = filtered(groups?.rows ?? context.rows, conditionsIn("having").map(lift));
  const listed = selectList(items, context);
  const order = select.fields.order_by || groups ? orderOf(select, listed, context) : listed.order;
  const rows = filtered(context.rows, conditionsIn("qualify").map(lift));
  const result = expanded({ ...mapTerms({ ...listed, order }, lift), rows }, items, context, lift);

  const keys = children(select, "distinct_on").map((key) => lift(keyTerm(key, () => listed, context)));
  const isDistinct = select.fields.distinct && keys.length === 0;
  return narrowed(select, isDistinct ? withoutDuplicates(result) : result, context, HANDLED, keys);
}
