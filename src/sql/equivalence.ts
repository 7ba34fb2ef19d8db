import { digest } from "../base/digest.ts";
import type { Analysis, Binding, Resolve } from "./analysis.ts";
import { groupingIsCertain } from "./brackets.ts";
import { leadingDate } from "./durations.ts";
import { windowSpecifications } from "./expression-lineage.ts";
import { isRandomName } from "./functions.ts";
import type { Query, SqlDialect } from "./query.ts";
import { analyse } from "./query-lineage.ts";
import { writtenName } from "./select-lineage.ts";
import { significantSpelling } from "./spelling.ts";
import {
  child,
  children,
  descendants,
  functionName,
  isNode,
  type Node,
  pathOf,
  textOf,
  unbracketed,
  type Value,
} from "./syntax-tree.ts";
import { fromItems } from "./tables.ts";

/** Fields in which the library records how something was spelled. */
const SPELLING = new Set([
  "alias_explicit_as",
  "alias_keyword",
  "alias_first",
  "alias_quoted",
  "double_colon_syntax",
  "use_inner_keyword",
  "use_outer_keyword",
  "explicit_asc",
  "kind_text",
  "start_side_text",
  "end_side_text",
  "use_plural",
  "integer_spelling",
  "no_parens",
  "quoted",
  "inferred_type",
  "materialized",
  "qualify_after_window",
  "postfix_form",
  "modifiers_inside",
]);

const MIRRORED = new Map([
  ["gt", "lt"],
  ["gte", "lte"],
]);

const POSTGRES_TYPES = new Map([
  ["int4", "int"],
  ["int8", "big_int"],
  ["int2", "small_int"],
  ["float8", "double"],
]);

interface Canonicaliser {
  analysis: Analysis;
  ignoresDates: string[];
  /** Whether evaluating an expression twice differs from referring to it twice. */
  isRandom: boolean;
  ctes: Node[];
  /** The items of FROM clauses, whose aliases the bindings have replaced. */
  aliased: Set<Node>;
  windows: Map<Node, Node[]>;
  digests: Map<Node, string>;
  /** The CTEs being read, so that a cycle among them ends. */
  pending: Set<Node>;
  /** The nodes inside each CTE. */
  inside: Map<Node, Set<Node>>;
}

/** Equal for queries that differ only in spelling, and never for queries that can give different results. */
export function fingerprintOf(query: Query, resolve: Resolve, options: { ignoresDates?: string[] } = {}): string {
  const { tree, outputNames, directives } = query.syntax;
  const { analysis } = analyse(query, resolve);
  const nodes = descendants(tree);
  const selects = nodes.filter((node) => node.type === "select");
  const ctes = nodes.flatMap((node) => children(node, "ctes"));
  const state: Canonicaliser = {
    analysis,
    ignoresDates: options.ignoresDates ?? [],
    isRandom: nodes.some((node) => isRandomName(functionName(node)) || node.fields.sample || node.fields.table_sample),
    ctes,
    aliased: new Set(selects.flatMap(fromItems).filter((item) => aliasIsOnlyQualifier(item, analysis))),
    windows: new Map(
      selects.flatMap((select) =>
        descendants(select)
          .filter((node) => node.type === "window_function")
          .map((node) => [node, children(select, "windows")] as const),
      ),
    ),
    digests: new Map(),
    pending: new Set(),
    inside: new Map(ctes.map((cte) => [cte, new Set(descendants(cte))])),
  };
  // Reading the CTEs in order keeps the stack shallow, however long their chain is.
  for (const use of analysis.uses.values()) canonical(use.node, state);
  return digest([
    query.dialect,
    canonical(tree, state),
    outputNames.map((name) => name.value.toLowerCase()),
    directives.filter((directive) => !directive.startsWith("/*+")),
    significantSpelling(query, analysis, state.ignoresDates),
    nodes.flatMap((node) => children(node, "search")).map((clause) => canonical(clause, state)),
  ]);
}

/** A table function's alias also names its column. */
function aliasIsOnlyQualifier(item: Node, analysis: Analysis): boolean {
  const use = analysis.uses.get(item);
  return use ? !use.isArrayPath : item.type === "subquery" || Boolean(item.fields.column_aliases);
}

function canonical(node: Node, state: Canonicaliser): string {
  const known = state.digests.get(node);
  if (known) return known;
  const form = canonicalForm(node, state);
  const result = typeof form === "string" ? form : digest(form);
  state.digests.set(node, result);
  return result;
}

function canonicalValue(value: Value | undefined, state: Canonicaliser): unknown {
  if (Array.isArray(value)) return value.map((item) => canonicalValue(item, state));
  if (isNode(value)) return canonical(value, state);
  return typeof value === "string" ? value.toLowerCase() : value;
}

function canonicalFields(node: Node, state: Canonicaliser, except: string[] = []): Record<string, unknown> {
  const skipsAlias = state.aliased.has(node);
  const fields = Object.entries(node.fields)
    .filter(
      ([field]) =>
        !SPELLING.has(field) && !except.includes(field) && field !== "with" && !(skipsAlias && field === "alias"),
    )
    .map(([field, value]) => [field, isNode(value) ? operand(value, node, state) : canonicalValue(value, state)]);
  return { ...Object.fromEntries(fields), $type: node.type };
}

function operand(node: Node, parent: Node, state: Canonicaliser): string {
  const inner = withoutBrackets(node, state);
  return inner === node || groupingIsCertain(parent, inner) ? canonical(node, state) : `(${canonical(node, state)})`;
}

function withoutBrackets(node: Node, state: Canonicaliser): Node {
  const meaningful = Object.keys(node.fields).filter(
    (field) => !SPELLING.has(field) && !(field === "alias" && state.aliased.has(node)),
  );
  const inner = child(node, "this");
  const isBracket = node.type === "paren" || (node.type === "subquery" && meaningful.length === 1);
  return inner && isBracket ? withoutBrackets(inner, state) : node;
}

/** A string stands for itself, and anything else is digested. */
function canonicalForm(node: Node, state: Canonicaliser): unknown {
  const { analysis } = state;
  const binding = analysis.bindings.get(node);
  if (node.type === "star")
    return binding ? [canonicalFields(node, state, ["table"]), binding.identities] : [canonicalFields(node, state), []];
  if (binding) return canonicalReference(node, binding, state);
  const inner = withoutBrackets(node, state);
  if (inner !== node) return canonical(inner, state);
  if (analysis.uses.has(node))
    return [canonicalTable(node, state), canonicalFields(node, state, ["name", "schema", "catalog"])];
  const [left = "", right = ""] = children(node, "left", "right").map((side) => operand(side, node, state));

  switch (node.type) {
    case "select":
      return [
        canonicalFields(node, state, ["expressions", "windows"]),
        children(node, "expressions").map((item) => canonicalItem(item, state)),
      ];
    case "and":
    case "or":
      return [
        node.type,
        chainOf(node, node.type)
          .map((part) => operand(part, node, state))
          .sort(),
      ];
    case "eq":
    case "neq":
      // Where both operands name a collation, SQLite uses the left one.
      return [node.type, isOrderSensitive(node) ? [left, right] : [left, right].sort()];
    case "gt":
    case "gte":
      return isOrderSensitive(node) ? [node.type, left, right] : [MIRRORED.get(node.type), right, left];
    case "lt":
    case "lte":
      return [node.type, left, right];
    case "dot":
      // The keys of JSON values are case-sensitive.
      return [canonicalFields(node, state), textOf(node, "field")];
    case "literal":
      return canonicalLiteral(textOf(node, "literal_type"), textOf(node, "value"), state);
    case "cast":
      return canonicalCast(node, state);
    case "window_function": {
      const parts = windowSpecifications(child(node, "over"), state.windows.get(node) ?? []);
      const over = Object.assign(
        {},
        ...parts.toReversed().map((part) => canonicalFields(part, state, ["window_name"])),
      );
      return [canonicalFields(node, state, ["over"]), over];
    }
    default:
      return node.fields.data_type ? canonicalType(node, analysis.dialect, state) : canonicalFields(node, state);
  }
}

function isOrderSensitive(comparison: Node): boolean {
  return children(comparison, "left", "right").every((side) => unbracketed(side).type === "collation");
}

function chainOf(node: Node, type: string): Node[] {
  const inner = unbracketed(node);
  return inner.type === type ? children(inner, "left", "right").flatMap((side) => chainOf(side, type)) : [node];
}

function canonicalItem(item: Node, state: Canonicaliser): unknown {
  const expression = (item.type === "alias" && !item.fields.column_aliases && child(item, "this")) || item;
  return [writtenName(item).toLowerCase(), canonical(expression, state)];
}

function canonicalReference(node: Node, { identities, rest }: Binding, state: Canonicaliser): unknown {
  const targets = new Set(
    identities.map((identity) => (typeof identity === "string" ? identity : canonical(identity, state))),
  );
  const isAlias = identities.some((identity) => typeof identity !== "string");
  const name = state.isRandom && isAlias ? (pathOf(node)?.at(-1) ?? textOf(node, "value")).toLowerCase() : "";
  const [only] = targets;
  return only && targets.size === 1 && rest.length === 0 && !name ? only : [[...targets].sort(), rest, name];
}

function canonicalTable(node: Node, state: Canonicaliser): unknown {
  const use = state.analysis.uses.get(node);
  if (!use) return [];
  const { cte, parts } = use;
  if (!cte) {
    const { dialect, resolve } = state.analysis;
    const keepsCase =
      dialect === "bigquery" ||
      dialect === "mysql" ||
      children(node, "catalog", "schema", "name").some((part) => part.fields.quoted);
    return (
      resolve({ parts })?.id ??
      (keepsCase ? parts : parts.map((part) => (dialect === "snowflake" ? part.toUpperCase() : part.toLowerCase())))
    );
  }
  // A reference from inside the CTE is identified by how many definitions enclose it within that CTE.
  const enclosing = state.ctes.filter((other) => state.inside.get(other)?.has(node));
  if (enclosing.includes(cte)) return ["recursion", enclosing.length - enclosing.indexOf(cte)];
  if (state.pending.has(cte)) return ["cycle", state.ctes.indexOf(cte)];
  state.pending.add(cte);
  const body = canonicalFields(cte, state, ["alias"]);
  state.pending.delete(cte);
  return [body, state.isRandom ? state.ctes.indexOf(cte) : 0];
}

function canonicalLiteral(type: string, value: string, { ignoresDates }: Canonicaliser): unknown {
  const date = leadingDate(value);
  return [type, date && ignoresDates.includes(date) ? { time: value.slice(date.length) } : value];
}

function canonicalCast(node: Node, state: Canonicaliser): unknown {
  const [inner, to] = [child(node, "this"), child(node, "to")];
  const literal = inner && unbracketed(inner);
  if (literal?.fields.literal_type !== "string" || !to || Object.keys(to.fields).length > 1 || node.fields.format)
    return canonicalFields(node, state);
  // CAST('…' AS DATE) is another spelling of DATE '…'.
  const type = textOf(to, "data_type");
  const hasLiteralForm = type === "date" || (type === "timestamp" && state.analysis.dialect !== "mysql");
  return hasLiteralForm ? canonicalLiteral(type, textOf(literal, "value"), state) : canonicalFields(node, state);
}

function canonicalType(node: Node, dialect: SqlDialect, state: Canonicaliser): unknown {
  const synonym =
    dialect === "postgres" || dialect === "duckdb" ? POSTGRES_TYPES.get(textOf(node, "name").toLowerCase()) : undefined;
  return synonym ? { data_type: synonym, $type: node.type } : canonicalFields(node, state);
}
