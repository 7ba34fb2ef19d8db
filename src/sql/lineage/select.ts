import type { Analysis } from "../analysis.ts";
import { isSetReturningName } from "../functions.ts";
import { sameName } from "../names.ts";
import type { SqlDialect } from "../query.ts";
import {
  allChildren,
  child,
  children,
  descendants,
  functionName,
  type Node,
  namesOf,
  numberOf,
  pathOf,
  textOf,
  unbracketed,
} from "../syntax-tree.ts";
import { asCondition, type Dependencies, merge, NONE, unionOf } from "./dependencies.ts";
import {
  type Context,
  dependenciesOf,
  dependenciesOfAll,
  fieldOf,
  hasCall,
  isAggregate,
  starRelation,
} from "./expressions.ts";
import { addFromClause, sampled } from "./from.ts";
import {
  allFields,
  type Field,
  memoised,
  mergeFields,
  newScope,
  type Precedence,
  type Relation,
  type Scope,
} from "./scope.ts";

/** The clauses that have a rule here. Any other is taken to decide which rows exist. */
const HANDLED = [
  "with",
  "from",
  "joins",
  "expressions",
  "windows",
  "where_clause",
  "group_by",
  "order_by",
  "distinct_on",
];

export function selectRelation(select: Node, outer: Scope | undefined, analysis: Analysis): Relation {
  const scope = newScope(outer, children(select, "windows"));
  const context: Context = { analysis, scope, precedence: "column" };
  addFromClause(children(child(select, "from"), "expressions"), children(select, "joins"), context);

  const listed = selectList(children(select, "expressions"), context);
  const filter = dependenciesOfAll(children(select, "where_clause"), context);
  const keys = groupingKeys(select, listed, context);
  const output = { ...listed, fields: withGroupEffects(listed.fields, filter, keys, analysis.dialect) };

  const rows = [scope.input.rows, filter, keys];
  rows.push(dependenciesOfAll(allChildren(select, HANDLED), { ...context, precedence: "either" }));
  if (select.fields.distinct && !select.fields.distinct_on)
    rows.push(...allFields(output).map((field) => field.dependencies));
  for (const field of output.fields) {
    const expandsRows = field.expression && hasCall(field.expression, (call) => isSetReturningName(functionName(call)));
    if (expandsRows) rows.push(field.dependencies);
  }
  const order = sortKeys(select, output, context);
  if (select.fields.distinct_on)
    rows.push(order, keyDependencies(children(select, "distinct_on"), output, context, "alias"));

  const allRows = asCondition(merge(rows));
  const relation = { ...output, rows: allRows, tables: unionOf([scope.input.tables, allRows.tables]) };
  return limited(select, select.fields.sample ? sampled(relation) : relation, order);
}

/** What a value depends on because it is computed over several rows, beyond what its expression shows. */
function withGroupEffects(fields: Field[], filter: Dependencies, keys: Dependencies, dialect: SqlDialect): Field[] {
  const isExtreme = (call: Node): boolean => /^(?:min|max)$/.test(functionName(call)) && isAggregate(call);
  const extremes = fields.filter(
    ({ expression }) => dialect === "sqlite" && expression && hasCall(expression, isExtreme),
  );
  const chosenRow = asCondition(merge(extremes.map((field) => field.dependencies)));
  return fields.map((field) => {
    const { expression, dependencies } = field;
    const isOverRows = (node: Node): boolean => isAggregate(node) || node.type === "window_function";
    // A semi-join in WHERE changes the rows that aggregates and windows see.
    if (expression && descendants(expression).some(isOverRows)) {
      return { ...field, dependencies: merge([dependencies, { ...NONE, tables: filter.tables }]) };
    }
    // SQLite takes a column that is neither grouped nor aggregated from the row that has the minimum or maximum.
    const isBare = extremes.length > 0 && [...dependencies.sources].some((source) => !keys.sources.has(source));
    return isBare ? { ...field, dependencies: merge([dependencies, chosenRow]) } : field;
  });
}

export function sortKeys(query: Node, output: Relation, context: Context): Dependencies {
  const keys = children(child(query, "order_by"), "expressions").flatMap((ordered) => children(ordered, "this"));
  return keyDependencies(keys, output, context, "alias");
}

/** The order matters only under a limit, where ties also make the choice of rows arbitrary. */
export function limited(query: Node, relation: Relation, order: Dependencies): Relation {
  const isLimited = ["limit", "offset", "fetch", "top"].some((clause) => query.fields[clause]);
  return isLimited ? sampled({ ...relation, rows: merge([relation.rows, asCondition(order)]) }) : relation;
}

/** The name that the query gives an item of its select list, or "" if the warehouse makes one up. */
export function writtenName(item: Node): string {
  return item.type === "alias" ? textOf(item, "alias") : (pathOf(unbracketed(item))?.at(-1) ?? "");
}

export function outputName(item: Node): string {
  return writtenName(item) || defaultName(item);
}

/** Warehouses differ here, so this follows Postgres. */
function defaultName(item: Node): string {
  const node = unbracketed(item);
  const inner = /^(?:cast|window_function|filter|within_group)$/.test(node.type) ? child(node, "this") : undefined;
  if (inner) return writtenName(inner) || defaultName(inner);
  return node.type === "literal" || node.fields.left ? "?column?" : functionName(node);
}

function selectList(items: Node[], context: Context): Relation {
  const { scope } = context;
  const stars: Relation[] = [];
  for (const item of items) {
    const expression = (item.type === "alias" && child(item, "this")) || item;
    if (item.type === "star") {
      const star = starRelation(item, context);
      stars.push(star);
      scope.outputs.push(...expandStar(item, star, context));
    } else if (hasCall(expression, (call) => functionName(call) === "columns")) {
      const field = fieldOf(expression, "*", context);
      stars.push({ ...scope.input, open: true, unlisted: (name) => ({ ...field, name }) });
    } else {
      scope.outputs.push(fieldOf(expression, outputName(item), context));
    }
  }
  const open = stars.filter((star) => star.open);
  const sources = (open.length > 0 ? open : stars).flatMap((star) => star.unlisted ?? []);
  const unlisted = memoised((name) =>
    mergeFields(
      name,
      sources.map((source) => source(name)),
    ),
  );
  return {
    ...scope.input,
    fields: scope.outputs,
    open: open.length > 0,
    unlisted: sources.length > 0 ? unlisted : undefined,
  };
}

function expandStar(star: Node, relation: Relation, context: Context): Field[] {
  const excluded = namesOf(star, "except");
  const renames = children(star, "rename").map((identifier) => textOf(identifier, "name"));
  const replacements = children(star, "replace").flatMap((replacement) =>
    children(replacement, "this").map((expression) => fieldOf(expression, textOf(replacement, "alias"), context)),
  );
  const isListed = (name: string): boolean => relation.fields.some((field) => sameName(field.name, name));
  const unlistedNames = [
    ...replacements.map((field) => field.name),
    ...renames.filter((_, index) => index % 2 === 0),
  ].filter((name) => !isListed(name));
  return [...relation.fields, ...unlistedNames.flatMap((name) => relation.unlisted?.(name) ?? [])]
    .filter((field) => !excluded.some((name) => sameName(name, field.name)))
    .map((field) => {
      const { dependencies, copy } = replacements.find((other) => sameName(other.name, field.name)) ?? field;
      const renamed = renames.findIndex((name, index) => index % 2 === 0 && sameName(name, field.name));
      return { name: (renamed >= 0 && renames[renamed + 1]) || field.name, dependencies, copy };
    });
}

function groupingKeys(select: Node, output: Relation, context: Context): Dependencies {
  const clause = child(select, "group_by");
  if (!clause) return NONE;
  const keys = children(clause, "expressions");
  if (clause.fields.all && keys.length === 0) {
    const plain = allFields(output).filter((field) => !field.expression || !hasCall(field.expression, isAggregate));
    return merge(plain.map((field) => field.dependencies));
  }
  const { dialect } = context.analysis;
  return keyDependencies(keys, output, context, dialect === "bigquery" || dialect === "mysql" ? "either" : "column");
}

/** Keys of GROUP BY or ORDER BY, which may be ordinals. `precedence` applies to a key that is a bare name. */
function keyDependencies(keys: Node[], output: Relation, context: Context, precedence: Precedence): Dependencies {
  const everything = (): Dependencies => merge(allFields(output).map((field) => field.dependencies));
  return merge(
    keys.map((key) => {
      const ordinal = numberOf(key);
      if (ordinal !== undefined) {
        const field = output.open ? undefined : output.fields[ordinal - 1];
        if (field?.expression && key.type === "literal")
          context.analysis.bindings.set(key, { identities: [field.expression], rest: [] });
        return field?.dependencies ?? everything();
      }
      if (/^(?:rollup|cube|grouping sets|tuple)$/.test(functionName(key))) {
        return keyDependencies(allChildren(key), output, context, precedence);
      }
      const name = pathOf(unbracketed(key));
      if (name?.length === 1 && sameName(name[0] ?? "", "all")) return everything();
      return dependenciesOf(key, { ...context, precedence: name || precedence === "column" ? precedence : "either" });
    }),
  );
}
