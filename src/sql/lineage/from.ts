import { namedIn, sameName } from "../names.ts";
import {
  allChildren,
  child,
  children,
  functionName,
  isQueryNode,
  type Node,
  namesOf,
  textOf,
  unbracketed,
} from "../syntax-tree.ts";
import type { TableUse } from "../tables.ts";
import { asCondition, type Dependencies, merge, NONE, onColumn, unionOf, wholeTablesOf } from "./dependencies.ts";
import { type Context, dependenciesOfAll } from "./expressions.ts";
import {
  allFields,
  EMPTY_RELATION,
  type Field,
  type FromItem,
  fieldsNamed,
  lookUp,
  mapFields,
  memoised,
  mergeFields,
  newScope,
  type Relation,
} from "./scope.ts";

const OPTIONAL_RIGHT = /^(?:(?:Natural|AsOf)?(?:Left|Full)|Outer|OuterApply|LeftLateral|Positional)$/;
const OPTIONAL_LEFT = /^(?:(?:Natural|AsOf)?(?:Right|Full)|Outer|Positional)$/;

/** After a DISTINCT, each of thousands of columns can depend on all the others. Past this they depend on whole tables. */
const MAX_PADDED_SOURCES = 100_000;

/** Adds the items of a FROM clause to the scope, from left to right, so that each can refer to those before it. */
export function addFromClause(items: Node[], joins: Node[], context: Context): void {
  const comma: Node = { type: "", fields: { kind: "Cross" } };
  for (const item of items) addItem(item, comma, "Cross", context);
  // Joins do not group from left to right after a comma, or when their ON clauses are deferred. A full join has every
  // dependency that another grouping could have.
  const hasComma = items.length > 1 || joins.some((join) => textOf(join, "kind") === "Implicit");
  const isNested = joins.some((join) => join.fields.deferred_condition);
  for (const join of joins) {
    const kind = textOf(join, "kind");
    const isUncertain = isNested || (hasComma && kind.endsWith("Right"));
    const assumed = isUncertain ? kind.replace(/^(Natural)?.*/, "$1Full") : kind;
    for (const item of children(join, "this")) addItem(item, join, assumed, context);
  }
}

export function renameFields(relation: Relation, names: string[]): Relation {
  if (names.length === 0) return relation;
  // With unknown columns, positions say nothing.
  const any = relation.open ? { ...mergeFields("", allFields(relation)), copy: false } : undefined;
  const renamed = names.map((name, index) => ({
    ...(any ?? relation.fields[index] ?? mergeFields("", relation.fields)),
    name,
  }));
  return { ...relation, fields: [...renamed, ...relation.fields.slice(any ? 0 : names.length)] };
}

function addItem(item: Node, join: Node, kind: string, context: Context): void {
  const { scope, analysis } = context;
  const leftSources = scope.sources;
  const left = scope.input;
  const { relation: right, sources: rightSources } = readItem(item, context);
  scope.sources = [...leftSources, ...rightSources];
  scope.input = sideBySide(left, right);

  const shared = kind.startsWith("Natural") ? sharedNames(left, right) : namesOf(join, "using");
  const sharedFields = shared.flatMap((name) => [...fieldsNamed(left, name), ...fieldsNamed(right, name)]);
  const condition = dependenciesOfAll(allChildren(join, ["this", "using"]), context);
  const keys = asCondition(merge([condition, ...sharedFields.map((field) => field.dependencies)]));
  for (const key of keys.sources) analysis.joinKeys.add(key);

  // Snowflake's ASOF JOIN keeps every row on its left.
  const rightIsOptional = OPTIONAL_RIGHT.test(kind) || (kind === "AsOf" && analysis.dialect === "snowflake");
  const leftIsOptional = OPTIONAL_LEFT.test(kind);
  const isFull = leftIsOptional && rightIsOptional;
  const padLeft = leftIsOptional ? padWithNulls(left, keys) : (relation: Relation): Relation => relation;
  const padRight = rightIsOptional ? padWithNulls(right, keys) : (relation: Relation): Relation => relation;
  const padded = sideBySide(padLeft(left), padRight(right));
  const merged = shared
    .filter((name) => name !== "*")
    .map((name) => {
      const sides = isFull ? [padLeft(left), padRight(right)] : [leftIsOptional ? right : left];
      return mergeFields(
        name,
        sides.flatMap((side) => fieldsNamed(side, name)),
      );
    });
  const others = padded.fields.filter((field) => !shared.some((name) => sameName(name, field.name)));
  // Unmatched rows of a full join stand alone, so its keys do decide which rows exist.
  const rows =
    leftIsOptional === rightIsOptional ? merge([left.rows, right.rows, keys]) : leftIsOptional ? right.rows : left.rows;

  if (/^(?:Left)?(?:Semi|Anti)$/.test(kind)) {
    scope.sources = leftSources;
    scope.input = { ...left, rows, tables: padded.tables };
    return;
  }
  scope.sources = [
    ...leftSources.map((source) => ({ ...source, relation: padLeft(source.relation) })),
    ...rightSources.map((source) => ({ ...source, relation: padRight(source.relation) })),
  ];
  // Postgres and the standard put the columns of USING first, while SQLite and DuckDB leave them in place.
  const inPlace = analysis.dialect === "sqlite" || analysis.dialect === "duckdb";
  const fields = inPlace ? keepPositions(padded.fields, merged) : [...merged, ...others];
  scope.input = { ...padded, fields, rows, tables: unionOf([padded.tables, rows.tables]) };
}

function keepPositions(fields: Field[], merged: Field[]): Field[] {
  if (merged.length === 0) return fields;
  const replaced = fields.map((field) => merged.find((other) => sameName(other.name, field.name)) ?? field);
  return [...replaced, ...merged].filter(
    (field, index, all) => !merged.includes(field) || all.indexOf(field) === index,
  );
}

/** A column on the optional side is null unless a row there exists and matches. */
function padWithNulls(side: Relation, keys: Dependencies): (relation: Relation) => Relation {
  const condition = asCondition(merge([side.rows, keys]));
  const isTooMany = condition.sources.size * side.fields.length > MAX_PADDED_SOURCES;
  const sources = isTooMany ? wholeTablesOf(condition.sources) : condition.sources;
  const matching = { ...condition, sources, valueSources: NONE.valueSources };
  return (relation) =>
    mapFields(relation, (field) => ({ ...field, dependencies: merge([field.dependencies, matching]) }));
}

function sharedNames(left: Relation, right: Relation): string[] {
  const common = (a: Relation, b: Relation): string[] =>
    allFields(a)
      .map((field) => field.name)
      .filter((name) => b.open || namedIn(b.fields, name).length > 0);
  return [
    ...new Map([...common(left, right), ...common(right, left)].map((name) => [name.toLowerCase(), name])).values(),
  ];
}

function sideBySide(left: Relation, right: Relation): Relation {
  const open = [left, right].filter((side) => side.open);
  const sides = (open.length > 0 ? open : [left, right]).flatMap((side) => side.unlisted ?? []);
  return {
    fields: [...left.fields, ...right.fields],
    open: open.length > 0,
    unlisted:
      sides.length > 0
        ? memoised((name) =>
            mergeFields(
              name,
              sides.map((unlisted) => unlisted(name)),
            ),
          )
        : undefined,
    rows: merge([left.rows, right.rows]),
    tables: unionOf([left.tables, right.tables]),
  };
}

function readItem(bracketed: Node, context: Context): { relation: Relation; sources: FromItem[] } {
  const { scope, analysis } = context;
  const item = unbracketed(bracketed);
  if (item.type === "joined_table") {
    const inner = newScope(scope);
    addFromClause(children(item, "left"), children(item, "joins"), { ...context, scope: inner });
    const alias = textOf(item, "alias");
    return { relation: inner.input, sources: alias ? [{ alias, item, relation: inner.input }] : inner.sources };
  }
  const relation = renameFields(
    itemRelation(item, context),
    namesOf(item, item.fields.alias_columns ? "alias_columns" : "column_aliases"),
  );
  const alias = textOf(item, "alias") || (analysis.uses.get(item)?.parts.at(-1) ?? functionName(item));
  return { relation, sources: [{ alias, item, relation }] };
}

function itemRelation(item: Node, context: Context): Relation {
  const { scope, analysis } = context;
  const use = analysis.uses.get(item);
  if (use) {
    const relation = tableRelation(use, context);
    return item.fields.table_sample ? sampled(relation) : relation;
  }
  if (isQueryNode(item) || item.type === "values") {
    // DuckDB makes every subquery lateral.
    return analysis.queryRelation(item, item.fields.lateral || analysis.dialect === "duckdb" ? scope : scope.parent);
  }
  const wrapped = child(item, "this");
  const inner = wrapped && unbracketed(wrapped);
  if (inner && (item.type === "alias" || item.type === "lateral")) {
    if (isQueryNode(inner)) return analysis.queryRelation(inner, scope);
    if (/^(?:table|joined_table|values|pivot|unpivot|table_sample)$/.test(inner.type))
      return readItem(inner, context).relation;
  }
  if (inner && item.type === "table_sample") return sampled(readItem(inner, context).relation);
  if (inner && /^(?:pivot|unpivot|match_recognize)$/.test(item.type)) {
    // Which columns these group by, and how they name their results, varies too much to follow.
    const input = readItem(inner, context).relation;
    const all = merge([...allFields(input).map((field) => field.dependencies), { ...NONE, tables: input.tables }]);
    const dependencies = { ...all, aggregated: all.aggregated || item.type === "pivot" };
    return { ...opaqueRelation(dependencies, []), rows: merge([input.rows, asCondition(all)]), tables: input.tables };
  }
  const names = [textOf(item, "alias"), textOf(item, "offset_alias")].filter((name) => name !== "");
  const relation = opaqueRelation(dependenciesOfAll([item], context), names);
  const declared = namesOf(item, "column_aliases");
  if (declared.length > 0) return { ...opaqueRelation(relation.rows, declared), open: false };
  return relation;
}

export function sampled(relation: Relation): Relation {
  return { ...relation, rows: { ...relation.rows, random: true } };
}

/** The result of a table function, whose rows and columns all depend on all its arguments. */
function opaqueRelation(dependencies: Dependencies, names: string[]): Relation {
  const unlisted = (name: string): Field => ({ name, dependencies, copy: false });
  return {
    fields: names.map(unlisted),
    open: true,
    unlisted,
    rows: asCondition(dependencies),
    tables: dependencies.tables,
  };
}

function tableRelation(use: TableUse, { analysis, scope }: Context): Relation {
  if (use.cte) return analysis.cteRelation(use.cte);
  if (use.isArrayPath) {
    const array = mergeFields(
      "",
      lookUp(scope, use.parts, "column").matches.map((match) => match.field),
    );
    return opaqueRelation(array.dependencies, [textOf(use.node, "alias") || (use.parts.at(-1) ?? "")]);
  }
  const { id, columns } = analysis.resolve({ parts: use.parts }) ?? { id: use.parts.join("."), columns: [] };
  const unlisted = (name: string): Field => ({ name, dependencies: onColumn(id, name), copy: true });
  const tables = new Set([id]);
  return {
    ...EMPTY_RELATION,
    fields: columns.map(unlisted),
    open: columns.length === 0,
    unlisted,
    rows: { ...NONE, tables },
    tables,
  };
}
