import type { Analysis } from "../analysis.ts";
import { leadingDate } from "../durations.ts";
import type { Query } from "../query.ts";
import { children, descendants, type Node, pathOf, textOf } from "../syntax-tree.ts";
import { keywordAt, type Token } from "../tokens.ts";

/**
 * The text of a query, where its tree does not tell all that it means: a name that was not resolved for certain leaves
 * nothing else to go by. For most queries it is empty.
 */
export function significantText(query: Query, analysis: Analysis, ignoresDates: string[]): string[] {
  const { dialect, syntax } = query;
  const nodes = descendants(syntax.tree);
  if (!hasUncertainQualifier(nodes, analysis) && !caseMatters(nodes, analysis)) {
    // Snowflake's `v:"a.b"` and `v:a.b` have the same tree.
    const isPath = ({ kind, value }: Token): boolean => kind === "quoted" && /[.[]/.test(value);
    return dialect === "snowflake" ? syntax.tokens.filter(isPath).map(({ value }) => value) : [];
  }
  const spelled = (token: Token): string => {
    const date = token.kind === "string" ? leadingDate(token.value) : undefined;
    return date && ignoresDates.includes(date) ? token.text.replace(date, "") : keywordAt([token], 0) || token.text;
  };
  return [syntax.tokens.map(spelled).join(" ")];
}

function hasUncertainQualifier(nodes: Node[], { bindings, uses }: Analysis): boolean {
  if ([...uses.values()].some((use) => use.isArrayPath)) return true;
  return nodes.some((node) => {
    if (node.type === "raw") return true;
    // The clauses of these are not resolved, so the aliases that they mention must stay as written.
    if (/^(?:pivot|unpivot|match_recognize)$/.test(node.type)) {
      return descendants(node).some((inner) => inner.fields.table && !bindings.has(inner));
    }
    if (node.type === "star") return Boolean(node.fields.table) && !bindings.has(node);
    const binding = bindings.get(node);
    return binding !== undefined && binding.identities.length > 1 && (pathOf(node)?.length ?? 0) > 1;
  });
}

/** Quoted names can differ by case alone, and SQLite takes an unknown one for a string. */
function caseMatters(nodes: Node[], { dialect, uses, resolve }: Analysis): boolean {
  if (dialect !== "postgres" && dialect !== "snowflake" && dialect !== "sqlite") return false;
  const fold = (name: string): string => (dialect === "snowflake" ? name.toUpperCase() : name.toLowerCase());
  const exact = (node: Node): string => (node.fields.quoted ? textOf(node, "name") : fold(textOf(node, "name")));
  const tables = [...uses.values()].flatMap((use) => (use.cte ? [] : [resolve({ parts: use.parts })?.columns ?? []]));
  if (tables.some((columns) => new Set(columns.map(fold)).size < columns.length)) return true;

  const aliases = nodes.flatMap((node) => children(node, "alias", "column_aliases", "columns")).map(exact);
  const defined = [...new Set([...tables.flat(), ...aliases, ...[...uses.values()].flatMap((use) => use.parts)])];
  const spellings = new Map<string, number>();
  for (const name of defined.map(fold)) spellings.set(name, (spellings.get(name) ?? 0) + 1);
  const unusual = nodes.filter((node) => node.type === "identifier" && exact(node) !== fold(exact(node)));
  return unusual.some((node) => spellings.get(fold(exact(node))) !== 1);
}
