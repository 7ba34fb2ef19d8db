import { isDateUnit, leadingDate } from "../durations.ts";
import { child, children, functionName, isNode, type Node, numberOf, textOf, unbracketed } from "../syntax-tree.ts";
import type { Evaluation } from "./result.ts";
import { TRUE } from "./rows.ts";
import { apply, type Term } from "./terms.ts";

// Expressions that linters, formatters and warehouses respell. Each spelling gets the same term.

/** How to read the parts of the node at hand. */
export interface Parts {
  evaluation: Evaluation;
  operand(node: Node): Term;
  structure(except: string[]): Term;
}

const POSTGRES_TYPES = new Map([
  ["int4", "int"],
  ["int8", "big_int"],
  ["int2", "small_int"],
  ["float8", "double"],
]);

/** Functions whose first argument is a unit of time, in any letter case. */
const TAKES_UNIT = /^(?:date_?(?:trunc|part|add|diff)|timestamp_?(?:add|diff))$/;

const NULL = apply("null");

const not = (term: Term): Term => apply("not", [term]);

function hasOnly(node: Node, ...fields: string[]): boolean {
  return Object.keys(node.fields).every((field) => fields.includes(field) || field === "original_name");
}

function equal(left: Term, right: Term): Term {
  return left.id === right.id && left.operator.startsWith("literal") ? TRUE : apply("eq", [left, right]);
}

function literal(type: string, value: string, { ignoresDates }: Evaluation): Term {
  const date = leadingDate(value);
  const kept = date && ignoresDates.includes(date) ? { time: value.slice(date.length) } : value;
  return apply(`literal ${JSON.stringify([type, kept])}`);
}

function comparison(node: Node, { operand }: Parts): Term | undefined {
  const sides = children(node, "left", "right");
  const [left = NULL, right = NULL] = sides.map(operand);
  // Where both operands name a collation, SQLite uses the left one.
  if (sides.every((side) => unbracketed(side).type === "collation")) return undefined;
  if (node.type === "eq" || node.type === "neq")
    return node.type === "eq" ? equal(left, right) : not(equal(left, right));
  return node.type.startsWith("g")
    ? apply(node.type.replace("g", "l"), [right, left])
    : apply(node.type, [left, right]);
}

/** IS NULL, IN and BETWEEN, each of which may hold its own NOT. */
function predicate(node: Node, { operand, structure }: Parts): Term {
  const [value = NULL, low = NULL, high = NULL] = children(node, "this", "low", "high").map(operand);
  const positive = (): Term => {
    if (node.type === "between" && hasOnly(node, "this", "low", "high", "not"))
      return apply("and", [apply("lte", [low, value]), apply("lte", [value, high])]);
    if (node.type !== "in" || !hasOnly(node, "this", "expressions", "not")) return structure(["not"]);
    const members = children(node, "expressions").map((member) => equal(value, operand(member)));
    return members.length === 1 ? (members[0] as Term) : apply("or", members);
  };
  return node.fields.not ? not(positive()) : positive();
}

function choice(node: Node, { operand }: Parts): Term {
  const [subject] = children(node, "operand").map(operand);
  const [otherwise = NULL] = children(node, "else_", "false_value").map(operand);
  const branches = children(node, "whens", "condition", "true_value").map(operand);
  return apply("case", [
    ...branches.map((term, at) => (subject && at % 2 === 0 ? equal(subject, term) : term)),
    otherwise,
  ]);
}

/** CAST('…' AS DATE) is another spelling of DATE '…'. */
function typedLiteral(node: Node, { evaluation }: Parts): Term | undefined {
  const [inner, to] = children(node, "this", "to").map(unbracketed);
  if (inner?.fields.literal_type !== "string" || !to || !hasOnly(to, "data_type") || node.fields.format)
    return undefined;
  const type = textOf(to, "data_type");
  const hasLiteralForm = type === "date" || (type === "timestamp" && evaluation.analysis.dialect !== "mysql");
  return hasLiteralForm ? literal(type, textOf(inner, "value"), evaluation) : undefined;
}

function interval(node: Node): Term | undefined {
  const [amount, unit] = [child(node, "this"), child(node, "unit")];
  if (amount?.type !== "literal" || (unit && unit.fields.type !== "simple")) return undefined;
  const words = `${textOf(amount, "value")} ${textOf(unit, "unit")}`.trim();
  // Units of one letter are left alone, because their case can matter.
  return apply(`interval ${words.replace(/[a-z]{3,}/gi, (word) => word.toLowerCase().replace(/s$/, ""))}`);
}

function call(node: Node, { operand, structure }: Parts): Term | undefined {
  const name = functionName(node);
  const [first, ...others] = children(node, "args");
  if (!first && name === "now") return apply("current_timestamp");
  if (!first && name.startsWith("current_")) return apply(name);
  const unit = first?.type === "literal" ? textOf(first, "value") : first?.type === "var" ? textOf(first, "this") : "";
  if (!TAKES_UNIT.test(name) || !isDateUnit(unit) || isNode(node.fields.filter)) return undefined;
  return apply(`unit ${unit.toLowerCase()}`, [structure(["args"]), ...others.map(operand)]);
}

function dataType(node: Node, { evaluation: { analysis } }: Parts): Term | undefined {
  const hasSynonyms = ["postgres", "redshift", "duckdb"].includes(analysis.dialect);
  const synonym = hasSynonyms ? POSTGRES_TYPES.get(textOf(node, "name").toLowerCase()) : undefined;
  const isPlain = Object.keys(node.fields).every((field) => field === "data_type" || field === "integer_spelling");
  return synonym || isPlain ? apply(`type ${synonym ?? textOf(node, "data_type")}`) : undefined;
}

/** The term of an expression that has several spellings, and otherwise undefined. */
export function standardForm(node: Node, parts: Parts): Term | undefined {
  const { operand, structure, evaluation } = parts;
  switch (node.type) {
    case "and":
    case "or":
    case "add":
    case "mul":
    case "not":
      return apply(node.type, children(node, "left", "right", "this").map(operand));
    case "eq":
    case "neq":
    case "lt":
    case "lte":
    case "gt":
    case "gte":
      return comparison(node, parts);
    case "is_null":
    case "in":
    case "between":
      return predicate(node, parts);
    case "case":
    case "if_func":
      return choice(node, parts);
    case "coalesce":
    case "nvl":
    case "if_null":
      return apply("coalesce", children(node, "expressions", "this", "expression").map(operand));
    case "count":
      return (node.fields.star || numberOf(child(node, "this")) !== undefined) && !node.fields.distinct
        ? apply("count rows", [structure(["this", "star", "original_name"])])
        : undefined;
    case "boolean":
      return node.fields.value ? TRUE : undefined;
    case "literal":
      return literal(textOf(node, "literal_type"), textOf(node, "value"), evaluation);
    case "cast":
      return typedLiteral(node, parts);
    case "interval":
      return interval(node);
    case "function":
      return call(node, parts);
    case "current_timestamp":
    case "current_date":
      return hasOnly(node) ? apply(node.type) : undefined;
    case "dot":
      // The keys of JSON values are case-sensitive.
      return apply(`field ${textOf(node, "field")}`, [structure([])]);
    default:
      return node.fields.data_type ? dataType(node, parts) : undefined;
  }
}
