import type { Analysis, Resolve } from "../analysis.ts";
import type { Query } from "../query.ts";
import { child, children, isSetOperation, type Node, namesOf, unbracketed } from "../syntax-tree.ts";
import { tableUses } from "../tables.ts";
import { asCondition, merge, NONE, sizeOf, unionOf } from "./dependencies.ts";
import { dependenciesOfAll } from "./expressions.ts";
import { renameFields } from "./from.ts";
import {
  allFields,
  EMPTY_RELATION,
  type Field,
  fieldsNamed,
  memoised,
  mergeFields,
  newScope,
  type Relation,
  type Scope,
  withBoundedWidth,
} from "./scope.ts";
import { limited, selectRelation, sortKeys } from "./select.ts";

export function analyse(
  query: Query,
  resolve: Resolve,
  unwrap = unbracketed,
): { relation: Relation; analysis: Analysis } {
  const uses = tableUses(query);
  const cteScopes = new Map<Node, Scope | undefined>();
  const cteRelations = new Map<Node, Relation>();
  const pending = new Set<Node>();
  const recursive = new Set<Node>();

  const analysis: Analysis = {
    dialect: query.dialect,
    resolve,
    uses: new Map(uses.map((use) => [use.node, use])),
    bindings: new Map(),
    joinKeys: new Set(),
    unwrap,

    queryRelation(bracketed, outer) {
      const node = unbracketed(bracketed);
      const ctes = children(child(node, "with"), "ctes");
      for (const cte of ctes) {
        cteScopes.set(cte, outer);
        cteRelations.delete(cte);
      }
      // Reading them in order keeps the stack shallow, however long their chain is.
      for (const cte of ctes) if (uses.some((use) => use.cte === cte)) analysis.cteRelation(cte);
      return withBoundedWidth(relationOf(node, outer, analysis));
    },

    /** A recursive CTE is read again until it depends on nothing new. */
    cteRelation(cte) {
      if (pending.has(cte)) recursive.add(cte);
      let relation = cteRelations.get(cte);
      if (relation || pending.has(cte)) return relation ?? EMPTY_RELATION;
      pending.add(cte);
      let size = -1;
      do {
        size = relation ? relationSize(relation) : -1;
        const body = child(cte, "this");
        relation = renameFields(
          body ? analysis.queryRelation(body, cteScopes.get(cte)) : EMPTY_RELATION,
          namesOf(cte, "columns"),
        );
        cteRelations.set(cte, relation);
      } while (recursive.has(cte) && relationSize(relation) > size);
      pending.delete(cte);
      return relation;
    },
  };
  const names = query.syntax.outputNames.map((name) => name.value);
  return { relation: renameFields(analysis.queryRelation(query.syntax.tree, undefined), names), analysis };
}

function relationSize(relation: Relation): number {
  return allFields(relation).reduce(
    (size, field) => size + sizeOf(field.dependencies),
    sizeOf(relation.rows) + relation.tables.size,
  );
}

function relationOf(node: Node, outer: Scope | undefined, analysis: Analysis): Relation {
  if (node.type === "select") return selectRelation(node, outer, analysis);
  if (node.type === "values") return valuesRelation(node, outer, analysis);
  const branches = children(node, "left", "right", "this").map((branch) => analysis.queryRelation(branch, outer));
  const [first = EMPTY_RELATION, second = EMPTY_RELATION] = branches;
  const relation = isSetOperation(node) ? setRelation(node, first, second) : first;

  const scope = { ...newScope(outer), input: relation, sources: [{ alias: "", item: node, relation }] };
  const output = { ...relation, fields: relation.fields.map((field) => ({ ...field, expression: undefined })) };
  const context = { analysis, scope, precedence: "column" } as const;
  const bounds = dependenciesOfAll(children(node, "limit", "offset"), context);
  return limited(node, output, merge([sortKeys(node, output, context), bounds]));
}

function valuesRelation(node: Node, outer: Scope | undefined, analysis: Analysis): Relation {
  const context = { analysis, scope: newScope(outer), precedence: "column" } as const;
  const rows = children(node, "expressions").map((row) => children(row, "expressions"));
  const fields = (rows[0] ?? []).map((_, index) => ({
    name: analysis.dialect === "duckdb" ? `col${index}` : `column${index + 1}`,
    dependencies: dependenciesOfAll(
      rows.flatMap((row) => row[index] ?? []),
      context,
    ),
    copy: false,
  }));
  return { ...EMPTY_RELATION, fields };
}

function setRelation(node: Node, left: Relation, right: Relation): Relation {
  const byName = Boolean(node.fields.by_name || node.fields.corresponding);
  const open = left.open || right.open;
  const counterparts = (field: Field, index: number): Field[] => {
    if (byName) return fieldsNamed({ ...right, unlisted: right.open ? right.unlisted : undefined }, field.name);
    return open ? allFields(right) : right.fields.slice(index, index + 1);
  };
  const fields = left.fields.map((field, index) => mergeFields(field.name, [field, ...counterparts(field, index)]));
  if (byName) {
    const names = new Set(left.fields.map((field) => field.name.toLowerCase()));
    const added = right.fields.filter((field) => !names.has(field.name.toLowerCase()));
    fields.push(
      ...added.map((field) => mergeFields(field.name, [field, ...(left.open ? fieldsNamed(left, field.name) : [])])),
    );
  }
  const unlisted = memoised((name) =>
    mergeFields(name, [...fieldsNamed(left, name), ...(byName ? fieldsNamed(right, name) : allFields(right))]),
  );
  const relation = {
    fields,
    open: left.open || (byName && right.open),
    unlisted: left.unlisted || byName ? unlisted : undefined,
  };

  // Every set operation but UNION ALL compares whole rows.
  const compared =
    node.type === "union" && node.fields.all
      ? [NONE]
      : [...allFields(left), ...allFields(right)].map((field) => field.dependencies);
  const rows = asCondition(merge([left.rows, right.rows, ...compared]));
  return { ...relation, rows, tables: unionOf([left.tables, right.tables]) };
}
