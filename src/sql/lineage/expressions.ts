import type { Analysis } from "../analysis.ts";
import { isClock } from "../clock.ts";
import { boundedDifferenceDays, frameDays, lagDays, leadingDate, shiftDays } from "../durations.ts";
import { isAggregateName, isRandomName } from "../functions.ts";
import { sameName } from "../names.ts";
import {
  allChildren,
  child,
  children,
  functionName,
  isQueryNode,
  type Node,
  numberOf,
  pathOf,
  textOf,
} from "../syntax-tree.ts";
import { asCondition, type Dependencies, merge, NONE } from "./dependencies.ts";
import {
  allFields,
  type Field,
  lookUp,
  mergeFields,
  type Precedence,
  type Relation,
  type Scope,
  sourcesNamed,
} from "./scope.ts";

/** Where an expression stands. */
export interface Context {
  analysis: Analysis;
  scope: Scope;
  precedence: Precedence;
}

const COMPARISONS = new Set(["eq", "lt", "lte", "gt", "gte", "between"]);

export function isAggregate(node: Node): boolean {
  const name = functionName(node);
  // SQLite's max(a, b) is a scalar function.
  if ((name === "max" || name === "min") && node.type === "function") return children(node, "args").length < 2;
  return isAggregateName(name) || isAggregateName(node.type);
}

/** Whether an expression has such a call outside its subqueries. The function of a window does not count. */
export function hasCall(node: Node, test: (call: Node) => boolean): boolean {
  if (isQueryNode(node)) return false;
  if (node.type !== "window_function") return test(node) || allChildren(node).some((next) => hasCall(next, test));
  return allChildren(node)
    .flatMap((part) => allChildren(part))
    .some((next) => hasCall(next, test));
}

export function fieldOf(expression: Node, name: string, context: Context): Field {
  const reference = referenceOf(context.analysis.unwrap(expression), context);
  return { copy: false, ...(reference ?? { dependencies: dependenciesOf(expression, context) }), name, expression };
}

export function dependenciesOfAll(nodes: Node[], context: Context): Dependencies {
  return merge(nodes.map((node) => dependenciesOf(node, context)));
}

export function dependenciesOf(node: Node, context: Context): Dependencies {
  const reference = referenceOf(node, context);
  if (reference) return reference.dependencies;
  if (isQueryNode(node)) return subqueryDependencies(node, true, context);
  if (node.type === "exists")
    return merge(allChildren(node).map((query) => subqueryDependencies(query, false, context)));
  if (node.type === "window_function") return windowDependencies(node, context);
  if (node.type === "star") return merge(allFields(starRelation(node, context)).map((field) => field.dependencies));
  if (functionName(node) === "columns") return merge(allFields(context.scope.input).map((field) => field.dependencies));

  const inputs = dependenciesOfAll(allChildren(node), context);
  const date = node.type === "literal" ? leadingDate(textOf(node, "value")) : undefined;
  if (date) return { ...NONE, dates: new Set([date]) };
  if (COMPARISONS.has(node.type)) return comparisonDependencies(node, inputs);
  if (isAggregate(node)) return merge([inputs, { ...NONE, aggregated: true, tables: context.scope.input.tables }]);
  if (isRandomName(functionName(node))) return { ...inputs, random: true };
  const shift = shiftDays(node);
  const shifted = shift > 0 ? { ...inputs, shiftDays: inputs.shiftDays + shift } : inputs;
  return isClock(node) ? { ...shifted, readsClock: true } : shifted;
}

/** The columns that `*` or `t.*` stands for, before any EXCEPT or REPLACE. */
export function starRelation(star: Node, { analysis, scope }: Context): Relation {
  const qualifier = textOf(star, "table");
  if (!qualifier) return scope.input;
  const path = qualifier.split(".");
  const [source, ...others] = sourcesNamed(scope, path.at(-1) ?? "");
  if (others.length > 0) return scope.input;
  if (source) {
    analysis.bindings.set(star, { identities: [{ item: source.item, name: "*" }], rest: [] });
    return source.relation;
  }
  // The fields of a struct are not known.
  const struct = mergeFields(
    "*",
    lookUp(scope, path, "column").matches.map((match) => match.field),
  );
  return { ...scope.input, fields: [], open: true, unlisted: (name) => ({ ...struct, name, copy: false }) };
}

function referenceOf(node: Node, { analysis, scope, precedence }: Context): Field | undefined {
  const path = pathOf(node);
  if (!path || isClock(node)) return undefined;
  // DuckDB's #2 is a column by position.
  if (path[0]?.startsWith("#")) return { ...mergeFields("", allFields(scope.input)), copy: false };
  const { matches, rest } = lookUp(scope, path, precedence);
  if (matches.length > 0) analysis.bindings.set(node, { identities: matches.map((match) => match.identity), rest });
  const field = mergeFields(
    "",
    matches.map((match) => match.field),
  );
  return { ...field, copy: field.copy && rest.length === 0 };
}

function subqueryDependencies(query: Node, usesValues: boolean, { analysis, scope }: Context): Dependencies {
  const relation = analysis.queryRelation(query, scope);
  const values = usesValues ? allFields(relation).map((field) => field.dependencies) : [];
  return merge([...values, asCondition(relation.rows)]);
}

function windowDependencies(node: Node, context: Context): Dependencies {
  const specifications = windowSpecifications(child(node, "over"), context.scope.windows);
  const keys = dependenciesOfAll([...specifications, ...children(node, "keep")], context);
  const call = child(node, "this");
  const inputs = merge([dependenciesOfAll(children(node, "this"), context), asCondition(keys)]);
  const reach = Math.max(
    lagDays(call),
    ...specifications.map((specification) => frameDays(child(specification, "frame"))),
  );
  return merge([
    { ...inputs, lookbackDays: inputs.lookbackDays + reach },
    { ...NONE, tables: context.scope.input.tables },
  ]);
}

/** A window's own specification, and those of the named windows that it builds on. */
export function windowSpecifications(over: Node | undefined, windows: Node[]): Node[] {
  if (!over) return [];
  const base = windows.find((window) => sameName(textOf(window, "name"), textOf(over, "window_name")));
  return [
    over,
    ...windowSpecifications(
      child(base, "spec"),
      windows.filter((window) => window !== base),
    ),
  ];
}

function comparisonDependencies(node: Node, inputs: Dependencies): Dependencies {
  // Arithmetic that is compared with a plain number is not on dates, unless it is their difference.
  const isNumeric = allChildren(node).some((operand) => numberOf(operand) !== undefined);
  const reach = Math.max(isNumeric ? 0 : inputs.shiftDays, node.type === "eq" ? 0 : boundedDifferenceDays(node));
  return { ...inputs, shiftDays: 0, lookbackDays: inputs.lookbackDays + reach };
}
