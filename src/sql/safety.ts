import { selectsOf } from "./clauses.ts";
import { isHarmlessBuiltIn } from "./functions.ts";
import { clipName, type Query, type Refusal, type SqlDialect } from "./query.ts";
import {
  child,
  children,
  descendants,
  functionName,
  type Node,
  namesOf,
  pathOf,
  textOf,
  unbracketed,
} from "./syntax-tree.ts";
import { tableNameAround } from "./table-names.ts";
import { fromItems, isRealTable, tableUses } from "./tables.ts";
import { isName, keywordAt, type Token } from "./tokens.ts";

// The tokens are what runs, so they are checked as well as the tree. That covers the calls that the library gives node
// types of their own, and anything that it reads and then drops.

const WRITES: Refusal = { code: "writes", why: "it writes to a table, a file or a variable" };
const LOCKS: Refusal = { code: "locks", why: "it locks rows" };
const VARIABLE: Refusal = { code: "variable", why: "it uses a variable or a parameter" };
const EXTERNAL: Refusal = { code: "external_data", why: "it reads a file, a URL or a stage" };
const HINT: Refusal = { code: "hint", why: "it has a hint or an executable comment" };
const UNSUPPORTED: Refusal = { code: "unsupported", why: "it uses syntax that cannot be checked for effects" };

const REFUSED_NODES: [RegExp, Refusal][] = [
  [/^(?:parameter|placeholder|session_parameter)$/, VARIABLE],
  [/^stage_reference$/, EXTERNAL],
  [/^(?:hint|join_hint|\w+_table_hint)$/, HINT],
  [/^next_value_for$/, { code: "function", why: "it advances a sequence" }],
  [/^(?:raw|Raw|command|operator|anonymous\w*|pipe_operator|table_argument)$/, UNSUPPORTED],
];

const REFUSED_FIELDS = new Map<string, Refusal>([
  ["locks", LOCKS],
  ["hint", HINT],
  ["hints", HINT],
  ["operation_modifiers", HINT],
  ["identifier_func", UNSUPPORTED],
  // SQLite's `x IN name` reads a table without a FROM clause.
  ["is_field", UNSUPPORTED],
]);

/** Keywords and types that a bracket can follow. Where one is used as a function's name, the tree shows it. */
const SYNTAX_WORDS = new Set(
  `all and any array as asof between both by case cube distinct div else escape except exclude exists filter for from group
  having ilike in intersect interval is join lateral leading like limit match_condition materialized minus not offset on
  or over overlaps pivot qualify range regexp rename repeatable replace rlike rollup row rows sample seed select sets some
  tablesample then to trailing union unpivot using values when where xor zone bernoulli system reservoir nulls first next
  bigint bignumeric binary bit char character datetime dec decimal double float int integer number numeric nvarchar
  string struct time timestamp timestamp_ltz timestamp_ntz timestamp_tz timestamptz varbinary varchar varying`.split(
    /\s+/,
  ),
);

/** The library holds these as calls, although they are syntax. */
const SYNTAX_CALLS = new Set(["rollup", "cube", "grouping sets", "array", "row", "any", "all", "some"]);

/** Names that these engines take for files. */
const FILE_NAMES: Partial<Record<SqlDialect, RegExp>> = {
  duckdb: /[/\\:*?]|\.(?:[ct]sv|txt|parquet|(?:nd)?jsonl?|xlsx?|avro|arrow|gz|zst|db|ddb|duckdb|sqlite3?)$/i,
  databricks: /[/\\:*?]/,
};

/** Why a query must not be run, if there is a reason. The caller still checks which tables it reads. */
export function refusalToRun(query: Query): Refusal | undefined {
  if (query.syntax.directives.length > 0) return HINT;
  const nodes = descendants(query.syntax.tree);
  return (
    firstOf(query.syntax.tokens, (_, index) => refuseToken(query, index)) ??
    refuseCalls(query, nodes) ??
    firstOf(nodes, (node) => refuseNode(query, node)) ??
    refuseTables(query) ??
    refuseUnseenTables(query) ??
    (query.dialect === "postgres" || query.dialect === "redshift" ? refuseFieldCalls(nodes) : undefined)
  );
}

function firstOf<T>(items: T[], refuse: (item: T, index: number) => Refusal | undefined): Refusal | undefined {
  for (const [index, item] of items.entries()) {
    const refusal = refuse(item, index);
    if (refusal) return refusal;
  }
  return undefined;
}

function calls(name: string): Refusal {
  return { code: "function", why: `it calls ${clipName(name)}, which is not a built-in function without effects` };
}

function refuseToken({ dialect, syntax: { tokens } }: Query, index: number): Refusal | undefined {
  const [previous, keyword, next] = [-1, 0, 1].map((offset) => keywordAt(tokens, index + offset));
  const token = tokens[index];
  if (dialect === "snowflake" && previous === "." && token?.value.toLowerCase() === "nextval") return calls("nextval");
  const particular = refuseLakehouseToken(dialect, tokens, index);
  if (particular) return particular;
  if (previous === "." || previous === "as") return undefined;
  if (keyword === "into") return WRITES;
  if (keyword === "for" && /^(?:update|share|no|key)$/.test(next ?? "")) return LOCKS;
  if (/^(?:use|force|ignore)$/.test(keyword ?? "") && /^(?:index|key)$/.test(next ?? "")) return HINT;
  if (keyword === "lock" && next === "in") return LOCKS;
  // `TABLE name` is short for a query, and the library takes it for a table with an alias.
  if (keyword === "table" && next !== "(") return UNSUPPORTED;
  if (keyword === "$") return VARIABLE;
  // Postgres and DuckDB have operators with these characters, and use `:=` for named arguments.
  if (dialect === "postgres" || dialect === "duckdb") return undefined;
  if (keyword === "@" && dialect === "snowflake") return EXTERNAL;
  if (keyword === "@" || keyword === "?" || (keyword === ":" && (next === "=" || dialect === "sqlite")))
    return VARIABLE;
  return undefined;
}

/** What Trino and Databricks can do inside a query, beyond calling a function. */
function refuseLakehouseToken(dialect: SqlDialect, tokens: Token[], index: number): Refusal | undefined {
  if (dialect !== "trino" && dialect !== "databricks") return undefined;
  const [token, next] = [tokens[index], tokens[index + 1]];
  const pair = `${keywordAt(tokens, index)} ${keywordAt(tokens, index + 1)}`;
  // These define a function, change a setting, read an older version of a table, and start a pipeline.
  if (/^(?:with (?:function|session)|as of|\| >)$/.test(pair)) return UNSUPPORTED;
  if (dialect === "trino") return undefined;
  // Spark replaces ${env:NAME} before it parses, even inside a string.
  if (token?.text.includes("${")) return VARIABLE;
  // TRANSFORM (...) USING 'command' runs a program.
  if (keywordAt(tokens, index) === "using" && next?.kind === "string") return UNSUPPORTED;
  // Spark reads `1r` as a name, and what follows it as a string with escapes.
  return token?.kind === "number" && next?.kind === "string" && !next.spaced ? UNSUPPORTED : undefined;
}

/** Every name before a bracket must be a harmless function, a keyword, or an alias with its column list. */
function refuseCalls({ dialect, syntax: { tokens } }: Query, nodes: Node[]): Refusal | undefined {
  const aliases = new Set(nodes.map((node) => child(node, "alias")?.token));
  const lateralAliases = new Set(nodes.filter((node) => node.type === "lateral").map((node) => textOf(node, "alias")));
  const isAlias = (token: Token, index: number): boolean =>
    aliases.has(index) ||
    (lateralAliases.has(token.value) && /^(?:\)|as|ordinality)$/.test(keywordAt(tokens, index - 1)));

  return firstOf(tokens, (token, index) => {
    if (!isName(token) || keywordAt(tokens, index + 1) !== "(" || isAlias(token, index)) return undefined;
    const written =
      tableNameAround(tokens, index, dialect === "bigquery" ? "postgres" : dialect)?.parts.join(".") ?? token.value;
    const name = dialect === "bigquery" ? written.toLowerCase().replace(/^safe\./, "") : written.toLowerCase();
    const isAllowed = token.kind === "word" && (isHarmlessBuiltIn(name, dialect) || SYNTAX_WORDS.has(name));
    return isAllowed ? undefined : calls(written);
  });
}

function refuseNode({ dialect }: Query, node: Node): Refusal | undefined {
  const byType = REFUSED_NODES.find(([pattern]) => pattern.test(node.type))?.[1];
  if (byType) return byType;
  if (node.type === "function" || node.type === "aggregate_function") {
    const name = functionName(node);
    if (!isHarmlessBuiltIn(name, dialect) && !SYNTAX_CALLS.has(name)) return calls(name);
    // Snowflake's TABLE('name') reads the table that a string names.
    if (name === "table" && children(node, "args").some((argument) => argument.type !== "function")) return UNSUPPORTED;
  }
  return firstOf(Object.keys(node.fields), (field) => REFUSED_FIELDS.get(field));
}

function refuseTables(query: Query): Refusal | undefined {
  const { dialect, syntax } = query;
  return firstOf(tableUses(query).filter(isRealTable), ({ start, parts }) => {
    const first = syntax.tokens[start];
    if (!first) return UNSUPPORTED;
    const isFile = FILE_NAMES[dialect]?.test(parts.join("."));
    return first.kind === "string" || isFile ? EXTERNAL : undefined;
  });
}

/** A table that the tree lacks would be neither checked by the caller nor bound, and yet would be read. */
function refuseUnseenTables(query: Query): Refusal | undefined {
  const { tokens } = query.syntax;
  const seen = new Set(tableUses(query).map((use) => use.start));
  const isAccountedFor = (index: number): boolean => {
    const keyword = keywordAt(tokens, index);
    if (seen.has(index) || /^(?:select|with|values|from|dual)$/.test(keyword)) return true;
    return /^(?:\(|lateral|only)$/.test(keyword) ? isAccountedFor(index + 1) : keywordAt(tokens, index + 1) === "(";
  };
  return selectsOf(tokens).every((select) => select.itemStarts.every(isAccountedFor)) ? undefined : UNSUPPORTED;
}

/** Postgres reads `(x).f` as `f(x)`, and `g.f` too when `g` is the alias of a function that returns plain values. */
function refuseFieldCalls(nodes: Node[]): Refusal | undefined {
  const declared = new Map<string, Set<string>>();
  const joined = nodes
    .filter((node) => node.type === "joined_table")
    .flatMap((node) => [...children(node, "left"), ...fromItems(node)]);
  for (const item of [...nodes.filter((node) => node.type === "select").flatMap(fromItems), ...joined]) {
    const call = item.type === "alias" || item.type === "lateral" ? child(item, "this") : item;
    if (!call || /^(?:table|subquery|select|joined_table|values)$/.test(unbracketed(call).type)) continue;
    const alias = (textOf(item, "alias") || functionName(call)).toLowerCase();
    const columns = [alias, "key", "value", "ordinality", ...namesOf(item, "column_aliases")];
    declared.set(alias, new Set([...(declared.get(alias) ?? []), ...columns.map((name) => name.toLowerCase())]));
  }
  return firstOf(nodes, (node) => {
    if (node.type !== "dot" && node.type !== "column") return undefined;
    const path = pathOf(node);
    if (!path) return /^(?:key|value)$/i.test(textOf(node, "field")) ? undefined : UNSUPPORTED;
    const [table = "", column = ""] = path.slice(-2).map((part) => part.toLowerCase());
    return path.length > 1 && declared.get(table)?.has(column) === false ? calls(column) : undefined;
  });
}
