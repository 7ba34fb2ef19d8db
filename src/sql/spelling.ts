import type { Analysis } from "./analysis.ts";
import { leadingDate } from "./durations.ts";
import { isHarmlessBuiltIn } from "./functions.ts";
import type { Query } from "./query.ts";
import { children, descendants, type Node, pathOf, textOf } from "./syntax-tree.ts";
import { keywordAt, print } from "./tokens.ts";

/** Types that the library merges with others, although some warehouse tells them apart. */
const DISTINCT_TYPES = /^(?:string|text|real|datetime|signed|unsigned|clob|\w*_[ln]?tz)$/;

/**
 * What a fingerprint needs from the text, because the tree may have lost it. The library merges functions and types
 * that are only nearly synonyms, and a name that was not resolved for certain leaves nothing but the text to go by.
 */
export function significantSpelling(query: Query, analysis: Analysis, ignoresDates: string[]): string[] {
  const { dialect, syntax } = query;
  const tokens = syntax.tokens.map((token) => {
    const date = token.kind === "string" ? leadingDate(token.value) : undefined;
    return date && ignoresDates.includes(date) ? { ...token, text: token.text.replace(date, "") } : token;
  });
  const nodes = descendants(syntax.tree);
  if (hasUncertainQualifier(nodes, analysis) || caseMatters(nodes, analysis)) {
    return [print(tokens.map((token) => ({ ...token, text: keywordAt([token], 0) || token.text, spaced: true })))];
  }
  const identifiers = new Set(nodes.map((node) => node.token));
  const words = tokens.flatMap((token, index) => {
    // Snowflake's `v:"a.b"` and `v:a.b` have the same tree.
    if (token.kind === "quoted" && dialect === "snowflake" && /[.[]/.test(token.value)) return [token.value];
    const word = identifiers.has(index) ? "" : keywordAt(tokens, index);
    const isCall = keywordAt(tokens, index + 1) === "(" && word !== "cast" && isHarmlessBuiltIn(word, dialect);
    return isCall || DISTINCT_TYPES.test(word) ? [word] : [];
  });
  return words.sort();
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
