import type { Resolve } from "./analysis.ts";
import { parseColumnKey } from "./lineage/dependencies.ts";
import { isAggregate } from "./lineage/expressions.ts";
import { analyse } from "./lineage/query.ts";
import type { ColumnRef } from "./lineage.ts";
import { meaningfulFields } from "./meaning/expressions.ts";
import { namedIn } from "./names.ts";
import type { Query, SqlDialect } from "./query.ts";
import { child, children, descendants, functionName, type Node, textOf, unbracketed } from "./syntax-tree.ts";

/** With only these clauses, a row of the result depends on no row but those that it is made from. */
const ROW_WISE_CLAUSES = "with from joins expressions where_clause group_by having order_by distinct".split(" ");

const isConstant = ({ type }: Node): boolean => type === "literal" || type === "var";

/** The time that an expression rounds down or moves to another zone, if that is all that it does. */
function roundedOperand(node: Node, dialect: SqlDialect): Node | undefined {
  const name = functionName(node);
  if (name === "at_time_zone") return children(node, "zone").every(isConstant) ? child(node, "this") : undefined;
  if (name === "cast") {
    const type = textOf(child(node, "to"), "name") || textOf(child(node, "to"), "data_type");
    return /^(?:date|timestamp)/i.test(type) && !node.fields.format ? child(node, "this") : undefined;
  }
  const operands = children(node, "args");
  // A second argument is a time zone to BigQuery, and can be any number of days to SQLite.
  const isDate = /^(?:to_)?date$/.test(name) && operands.length <= (dialect === "bigquery" ? 2 : 1);
  const [time, other] = operands.filter((operand) => !isConstant(operand));
  return (isDate || /^(?:date|datetime|timestamp)_trunc$/.test(name)) && !other ? time : undefined;
}

function readsOtherRows(node: Node, dialect: SqlDialect): boolean {
  if (/^(?:window_function|raw)$/.test(node.type) || /AsOf|Positional/.test(textOf(node, "kind"))) return true;
  // These engines can take a column that is neither grouped nor aggregated from any row of the group.
  if ((dialect === "sqlite" || dialect === "mysql") && (node.fields.group_by || isAggregate(node))) return true;
  if (node.type === "select") return meaningfulFields(node, ROW_WISE_CLAUSES).length > 0;
  return ["limit", "offset", "table_sample"].some((clause) => node.fields[clause]);
}

/**
 * The input's column that a time in the result is taken from, if that input's earlier rows cannot affect the result's
 * rows from some time on. The query then gives the same recent rows without them. Where it is unsure it finds none.
 */
export function timeSourceOf(query: Query, resolve: Resolve, column: string): ColumnRef | undefined {
  const { dialect, syntax } = query;
  if (descendants(syntax.tree).some((node) => readsOtherRows(node, dialect))) return undefined;
  const unrounded = (expression: Node): Node => {
    const operand = roundedOperand(unbracketed(expression), dialect);
    return operand ? unrounded(operand) : unbracketed(expression);
  };
  const { relation, analysis } = analyse(query, resolve, unrounded);
  const [field, namesake] = namedIn(relation.fields, column);
  const [source, other] = [...(field?.dependencies.valueSources ?? [])].map(parseColumnKey);
  if (!field?.copy || namesake || !source || other) return undefined;
  // A second use of the input, or of a CTE that may read it, can need its earlier rows.
  const uses = [...analysis.uses.values()];
  const ctes = uses.flatMap(({ cte }) => cte ?? []);
  const reads = uses.filter(({ cte, parts }) => !cte && resolve({ parts })?.id === source.table);
  return reads.length === 1 && new Set(ctes).size === ctes.length ? source : undefined;
}
