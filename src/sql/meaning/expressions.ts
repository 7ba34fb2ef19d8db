import type { Binding, ColumnIdentity } from "../analysis.ts";
import { isRandomName } from "../functions.ts";
import { isAggregate, windowSpecifications } from "../lineage/expressions.ts";
import { namedIn } from "../names.ts";
import {
  child,
  children,
  functionName,
  isNode,
  isQueryNode,
  type Node,
  pathOf,
  textOf,
  unbracketed,
  type Value,
} from "../syntax-tree.ts";
import { groupingIsCertain } from "./brackets.ts";
import { allTerms, type Context, type Result, termNamed, termOfResult } from "./result.ts";
import { termOfRows, windowTerm } from "./rows.ts";
import { standardForm } from "./standard-forms.ts";
import { apply, distinctTerms, type Term } from "./terms.ts";

/** Fields in which the library records how something was spelled. */
const SPELLING = new Set(
  `alias_explicit_as alias_keyword alias_first alias_quoted double_colon_syntax use_inner_keyword use_outer_keyword
   explicit_asc kind_text start_side_text end_side_text use_plural integer_spelling no_parens quoted inferred_type
   materialized qualify_after_window postfix_form modifiers_inside`.split(/\s+/),
);

/** Aggregates whose result depends on the order of their input. */
const COLLECTS = /agg|concat|list|first|last|any_value|arbitrary/;

export function meaningfulFields(node: Node, except: string[] = []): [string, Value][] {
  return Object.entries(node.fields)
    .filter(([field]) => !SPELLING.has(field) && !except.includes(field))
    .sort(([one], [other]) => (one < other ? -1 : 1));
}

/** A term for any node, from its type and fields alone. */
export function structureOf(node: Node, context: Context, except: string[] = []): Term {
  const operands: Term[] = [];
  const outline = (value: Value): unknown => {
    if (Array.isArray(value)) return value.map(outline);
    if (!isNode(value)) return typeof value === "string" ? value.toLowerCase() : value;
    operands.push(operandOf(value, node, context));
    return null;
  };
  const fields = meaningfulFields(node, except).map(([field, value]) => [field, outline(value)]);
  return apply(fields.length > 0 ? JSON.stringify([node.type, fields]) : node.type, operands);
}

function operandOf(node: Node, parent: Node, context: Context): Term {
  const inner = unbracketed(node);
  const term = termOf(inner, context);
  return inner === node || groupingIsCertain(parent, inner) ? term : apply("brackets", [term]);
}

export function termOf(bracketed: Node, context: Context): Term {
  const node = unbracketed(bracketed);
  const term = context.known.get(node) ?? readTerm(node, context);
  context.known.set(node, term);
  return term;
}

function readTerm(node: Node, context: Context): Term {
  const { evaluation } = context;
  const binding = evaluation.analysis.bindings.get(node);
  if (node.type === "star" || functionName(node) === "columns")
    return apply("columns", [structureOf(node, context, ["table"]), ...allTerms(starOf(node, context))]);
  if (binding) return referenceOf(node, binding, context);
  if (evaluation.analysis.uses.has(node)) return termOfResult(evaluation.table(node, context));
  if (isQueryNode(node) || node.type === "exists") return subqueryOf(node, context);
  if (node.type === "window_function") return windowOf(node, context);

  const term =
    standardForm(node, {
      evaluation,
      operand: (operand) => operandOf(operand, node, context),
      structure: (except) => structureOf(node, context, except),
    }) ?? structureOf(node, context);
  if (isRandomName(functionName(node)))
    return apply(`draw ${evaluation.draws++}`, [term, ...distinctTerms(context.rows.variables)]);
  if (!isAggregate(node)) return term;
  const { order } = context.input;
  const isOrdered = order.length > 0 && COLLECTS.test(functionName(node));
  return { ...(isOrdered ? apply("in order", [term, ...order]) : term), isAggregate: true };
}

/** What `*` or `t.*` stands for, before any EXCEPT or REPLACE. */
export function starOf(star: Node, { evaluation, input, items }: Context): Result {
  const [identity] = evaluation.analysis.bindings.get(star)?.identities ?? [];
  return (identity && "item" in identity && items.get(identity.item)) || input;
}

function columnTerm(identity: ColumnIdentity, { items, outer }: Context): Term | undefined {
  const item = items.get(identity.item);
  return item ? termNamed(item, identity.name) : outer?.(identity);
}

function referenceOf(node: Node, { identities, rest }: Binding, context: Context): Term {
  const [name = "", qualified] = pathOf(node) ?? [];
  // USING leaves one column where the items have several.
  const [merged, another] = identities.length > 1 ? namedIn(context.input.outputs, name) : [];
  const isMerged =
    merged &&
    !another &&
    !qualified &&
    identities.every((identity) => "item" in identity && context.items.has(identity.item));
  const [only, ...others] = isMerged
    ? [merged.term]
    : distinctTerms(
        identities.map((identity) =>
          "item" in identity
            ? (columnTerm(identity, context) ?? structureOf(node, context))
            : termOf(identity, context),
        ),
      );
  const term = only && others.length === 0 ? only : apply("ambiguous", only ? [only, ...others] : []);
  return rest.length === 0 ? term : apply(`fields ${JSON.stringify(rest)}`, [term]);
}

/** Reads a query whose references to the queries round it become parameters, so that their rows are not confused. */
export function withParameters(query: Node, context: Context): { result: Result; parameters: Term[] } {
  const parameters: Term[] = [];
  const result = context.evaluation.query(query, (identity) => {
    const term = columnTerm(identity, context);
    if (term) parameters.push(term);
    return term && apply(`parameter ${term.id}`);
  });
  return { result, parameters: distinctTerms(parameters) };
}

function subqueryOf(node: Node, context: Context): Term {
  const isExists = node.type === "exists";
  const { result, parameters } = withParameters((isExists && child(node, "this")) || node, context);
  if (!isExists)
    return apply("subquery", [termOfResult(result), ...result.order.map(({ id }) => apply(id)), ...parameters]);
  const exists = apply("exists", [termOfRows(result.rows), ...parameters]);
  return node.fields.not ? apply("not", [exists]) : exists;
}

function windowOf(node: Node, context: Context): Term {
  const parts = windowSpecifications(child(node, "over"), context.windows);
  const over: Node = { type: "over", fields: Object.assign({}, ...parts.toReversed().map(({ fields }) => fields)) };
  const [call] = children(node, "this").map((inner) => ({ ...termOf(inner, context), isAggregate: false }));
  const ordering = apply("ordering", [
    structureOf(over, context, ["window_name", "partition_by"]),
    structureOf(node, context, ["this", "over"]),
  ]);
  const partition = children(over, "partition_by").map((key) => termOf(key, context));
  return windowTerm(call ?? apply(textOf(node, "name")), partition, ordering, context.rows);
}
