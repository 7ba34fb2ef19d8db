import type { Analysis } from "../analysis.ts";
import { MAX_FIELDS } from "../lineage/scope.ts";
import { allChildren, child, children, isSetOperation, type Node, namesOf, unbracketed } from "../syntax-tree.ts";
import type { TableUse } from "../tables.ts";
import { groupingIsCertain } from "./brackets.ts";
import { meaningfulFields, structureOf, termOf } from "./expressions.ts";
import {
  type Context,
  contextOf,
  type Evaluation,
  NO_TABLE,
  type Outer,
  type Result,
  renamed,
  resultOf,
  seenThrough,
  termOfResult,
} from "./result.ts";
import { rowsOf, termOfRows } from "./rows.ts";
import { narrowed, orderOf, selectResult, withoutDuplicates } from "./select.ts";
import { apply, columnOf, type Term, through, variable } from "./terms.ts";

const MAX_JOINED = 30;

const TABLE_NAME = ["name", "schema", "catalog", "alias", "column_aliases"];
const SUBQUERY = ["this", "with", "order_by", "alias", "column_aliases", "lateral"];
const SET_OPERATION = ["left", "right", "with", "order_by", "all", "distinct", "by_name", "corresponding"];

/** A result of which nothing is followed but the names of its columns: any change to it changes all of it. */
function sealed(label: string, basis: Term[], like: Result): Result {
  const row = variable(label, basis);
  const outputs = like.outputs.map(({ name }, at) => ({ name, term: columnOf(row, `${at}`) }));
  return { ...resultOf(row, []), outputs, open: like.open };
}

function namesIn({ outputs }: Result): Term {
  return apply(JSON.stringify(outputs.map(({ name }) => name.toLowerCase())));
}

/** The branches of a chain of UNION ALL, or of UNION. */
function branchesOf(node: Node, union: Node): Node[] {
  const inner = unbracketed(node);
  const isSame = inner.type === "union" && inner.fields.all === union.fields.all;
  const isChained =
    inner === union || (isSame && meaningfulFields(inner, ["left", "right", "all", "distinct"]).length === 0);
  return isChained ? children(inner, "left", "right").flatMap((side) => branchesOf(side, union)) : [node];
}

function setResult(node: Node, outer: Outer | undefined, evaluation: Evaluation): Result {
  const byName = Boolean(node.fields.by_name || node.fields.corresponding);
  const sides = node.type === "union" && !byName ? branchesOf(node, node) : children(node, "left", "right");
  const branches = sides.map((side) => evaluation.query(side, outer));
  const [first = NO_TABLE] = branches;
  // The library reads INTERSECT from left to right like the others, so its brackets are part of the meaning.
  const isBracketed = (side: Node): boolean =>
    !isSetOperation(side) &&
    allChildren(side).some((inner) => isSetOperation(inner) && !groupingIsCertain(node, inner));
  const isAligned = branches.every(({ open, outputs }) => !open && outputs.length === first.outputs.length);
  if (node.type !== "union" || byName || !isAligned || sides.some(isBracketed)) {
    const label = JSON.stringify([node.type, Boolean(node.fields.all), byName, sides.map(isBracketed)]);
    const basis = branches.flatMap((branch) => [termOfResult(branch), ...(byName ? [namesIn(branch)] : [])]);
    return sealed(label, basis, { ...first, open: first.open || byName });
  }
  // Branches over the same rows are told apart by the constants that label them.
  const placeOf = ({ rows, outputs }: { rows: Term; outputs: Result["outputs"] }): string =>
    [rows, ...outputs.map(({ term }) => term).filter(({ operands }) => operands.length === 0)]
      .map(({ id }) => id)
      .join();
  const ordered = branches
    .map(({ rows, outputs }) => ({ rows: termOfRows(rows), outputs }))
    .sort((one, other) => placeOf(one).localeCompare(placeOf(other)));
  const row = variable(
    "union",
    ordered.map(({ rows }) => rows),
  );
  const outputs = first.outputs.map(({ name }, at) => {
    return {
      name,
      term: through(
        row,
        apply(
          "branches",
          ordered.flatMap((branch) => branch.outputs[at]?.term ?? []),
        ),
      ),
    };
  });
  const result = { ...NO_TABLE, rows: rowsOf(row), outputs };
  return node.fields.all ? result : withoutDuplicates(result);
}

function valuesResult(node: Node, context: Context): Result {
  const rows = children(node, "expressions").map((row) => children(row, "expressions"));
  const row = variable(`values ${rows.length}`, []);
  const outputs = (rows[0] ?? []).map((_, at) => ({
    name: context.evaluation.analysis.dialect === "duckdb" ? `col${at}` : `column${at + 1}`,
    term: through(
      row,
      apply(
        "cells",
        rows.flatMap((cells) => cells[at] ?? []).map((cell) => termOf(cell, context)),
      ),
    ),
  }));
  return { ...NO_TABLE, rows: rowsOf(row), outputs };
}

function queryResult(node: Node, outer: Outer | undefined, evaluation: Evaluation): Result {
  if (node.type === "select") return selectResult(node, outer, evaluation);
  if (node.type === "values") return valuesResult(node, contextOf(evaluation, outer));
  const body = child(node, "this");
  const isSet = isSetOperation(node);
  const input = isSet ? setResult(node, outer, evaluation) : body ? evaluation.query(body, outer) : NO_TABLE;
  const context = contextOf(evaluation, outer, { input, items: new Map([[node, input]]) });
  const order = node.fields.order_by ? orderOf(node, input, context) : input.order;
  return narrowed(node, { ...input, order }, context, isSet ? SET_OPERATION : SUBQUERY);
}

/** A chain of CTEs can double its columns or its joins at each step. */
function bounded(result: Result): Result {
  if (result.outputs.length > MAX_FIELDS)
    return sealed("wide", [termOfResult(result), namesIn(result)], { ...NO_TABLE, open: true });
  return result.rows.variables.length > MAX_JOINED
    ? seenThrough(variable("joined", [termOfRows(result.rows)]), result)
    : result;
}

function realTable({ node, parts }: TableUse, { dialect, resolve }: Analysis): Result {
  const keepsCase =
    dialect === "bigquery" ||
    dialect === "mysql" ||
    children(node, "catalog", "schema", "name").some((part) => part.fields.quoted);
  const written = parts.join(".");
  const folded = dialect === "snowflake" ? written.toUpperCase() : written.toLowerCase();
  const { id = keepsCase ? written : folded, columns = [], isKey } = resolve({ parts }) ?? {};
  return resultOf(variable(`table ${id}`, [], { table: id, isKey }), columns);
}

/** Evaluates a query symbolically. Its CTEs and subqueries leave no trace, unless they group or limit rows. */
export function evaluate(tree: Node, analysis: Analysis, ignoresDates: string[]): Result {
  const used = new Set([...analysis.uses.values()].map((use) => use.cte));
  const scopes = new Map<Node, Outer | undefined>();
  const results = new Map<Node, Result>();
  const pending: Node[] = [];
  const recursive = new Set<Node>();

  function cteResult(cte: Node): Result {
    const names = namesOf(cte, "columns");
    if (pending.includes(cte)) {
      recursive.add(cte);
      return resultOf(variable(`recursion ${pending.length - pending.indexOf(cte)}`, []), names);
    }
    const known = results.get(cte);
    if (known) return known;
    pending.push(cte);
    const [body = NO_TABLE] = children(cte, "this").map((query) =>
      renamed(evaluation.query(query, scopes.get(cte)), names),
    );
    pending.pop();
    const context = contextOf(evaluation, undefined);
    const options = structureOf(cte, context, ["this", "alias", "columns"]);
    const result = recursive.has(cte) ? sealed("recursive", [termOfResult(body), namesIn(body), options], body) : body;
    results.set(cte, result);
    return result;
  }

  const evaluation: Evaluation = {
    analysis,
    ignoresDates,
    draws: 0,
    query(bracketed, outer) {
      const node = unbracketed(bracketed);
      const ctes = children(child(node, "with"), "ctes");
      for (const cte of ctes) {
        scopes.set(cte, outer);
        results.delete(cte);
      }
      // Reading them in order keeps the stack shallow, however long their chain is.
      for (const cte of ctes) if (used.has(cte)) cteResult(cte);
      const result = queryResult(node, outer, evaluation);
      const search = children(child(node, "with"), "search").map((clause) =>
        termOf(clause, contextOf(evaluation, outer)),
      );
      return search.length > 0 ? sealed("search", [termOfResult(result), ...search], result) : bounded(result);
    },
    table(node, context) {
      const use = analysis.uses.get(node) as TableUse;
      const result = use.cte ? cteResult(use.cte) : realTable(use, analysis);
      return narrowed(node, result, context, TABLE_NAME);
    },
  };
  return evaluation.query(tree, undefined);
}
