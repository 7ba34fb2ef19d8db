import { lexTrusted } from "./lexer.ts";
import { sameName } from "./names.ts";
import type { Query, SqlDialect, TableRef } from "./query.ts";
import { child, textOf } from "./syntax-tree.ts";
import { readTableName } from "./table-names.ts";
import { isRealTable, type TableUse, tableUses } from "./tables.ts";
import { closingBracket, contains, type Edit, isName, keywordAt, quoteName, type Range, type Token } from "./tokens.ts";

export interface BoundTable {
  parts: string[];
  /** Trusted SQL in the query's dialect. */
  where?: string;
}

/** Edits that replace each real table, keeping a name by which its columns can still be reached. */
export function tableEdits(query: Query, bindTable: (table: TableRef) => BoundTable): Edit[] {
  const {
    dialect,
    syntax: { tokens },
  } = query;
  const uses = tableUses(query);
  const real = uses.filter(isRealTable);
  const unaliased = real.filter((use) => !use.node.fields.alias);
  const aliases = new Map(unaliased.map((use) => [use, aliasFor(use, unaliased, query)]));
  const sql = (text: string): Token[] => lexTrusted(text, dialect);

  const edits = real.flatMap((use): Edit[] => {
    if (use.start < 0) throw new Error("A table's name could not be found in the query, so it cannot be bound");
    const { parts, where } = bindTable({ parts: use.parts });
    const alias = aliases.get(use);
    const suffix = alias ? [...sql("AS"), alias] : [];
    const name = qualifiedName(parts, dialect);
    if (!where) return [{ start: use.start, end: use.end, tokens: [...name, ...suffix] }];
    // ONLY and TABLESAMPLE apply to a table but not to a subquery, so they move inside.
    const start = keywordAt(tokens, use.start - 1) === "only" ? use.start - 1 : use.start;
    const sample = sampleClause(tokens, (child(use.node, "alias")?.token ?? use.end - 1) + 1);
    // Without an alias, BigQuery reads a column that is named like its table as the whole row.
    const inner = dialect === "bigquery" ? sql("AS vigil_table") : [];
    const table = [...tokens.slice(start, use.start), ...name, ...inner, ...tokens.slice(sample.start, sample.end)];
    const subquery = [...sql("(SELECT * FROM"), ...table, ...sql(`WHERE ${where}\n)`), ...suffix];
    return [
      { start, end: use.end, tokens: subquery },
      ...(sample.end > sample.start ? [{ ...sample, tokens: [] }] : []),
    ];
  });
  return [...edits, ...qualifierEdits(query, uses, aliases)];
}

function qualifiedName(parts: string[], dialect: SqlDialect): Token[] {
  const dot: Token = { kind: "symbol", text: ".", value: ".", spaced: false };
  return parts.flatMap((part, index) =>
    index === 0 ? [quoteName(part, dialect)] : [dot, { ...quoteName(part, dialect), spaced: false }],
  );
}

/** The table's old name as it was written, so that it folds to the same case as its references. */
function aliasFor(use: TableUse, unaliased: TableUse[], { dialect, syntax }: Query): Token {
  const name = use.parts.at(-1) ?? "";
  const namesakes = unaliased.filter(
    (other) => other.select === use.select && sameName(other.parts.at(-1) ?? "", name),
  );
  const rank = namesakes.indexOf(use);
  if (rank > 0) return quoteName(`${name}_${rank + 1}`, dialect);
  const last = syntax.tokens[use.end - 1];
  return isName(last) && last.value === name ? { ...last, spaced: true } : quoteName(name, dialect);
}

function sampleClause(tokens: Token[], start: number): Range {
  let end = start;
  if (keywordAt(tokens, start) === "tablesample") {
    const open = keywordAt(tokens, start + 1) === "(" ? start + 1 : start + 2;
    if (keywordAt(tokens, open) === "(") end = closingBracket(tokens, open) + 1;
    if (keywordAt(tokens, end) === "repeatable") end = closingBracket(tokens, end + 1) + 1;
  }
  return { start, end };
}

/** An alias hides the schema, so `schema.table.column` has to become `table.column`. */
function qualifierEdits(
  { dialect, syntax: { tokens } }: Query,
  uses: TableUse[],
  aliases: Map<TableUse, Token>,
): Edit[] {
  return tokens.flatMap((token, start): Edit[] => {
    if (!isName(token) || keywordAt(tokens, start + 1) !== "." || keywordAt(tokens, start - 1) === ".") return [];
    const path = readTableName(tokens, start, dialect === "bigquery" ? "postgres" : dialect)?.parts ?? [];
    if (path.length < 3 || uses.some((use) => contains(use, start))) return [];
    for (let length = Math.min(3, path.length - 1); length >= 2; length--) {
      const qualifier = path.slice(0, length);
      const candidates = [...aliases].filter(([use]) => endAlike(use.parts, qualifier));
      // `t.address.city` may be a field of a struct, although a table is called `address`.
      const isStruct = uses.some((use) => sameName(textOf(use.node, "alias") || (use.parts.at(-1) ?? ""), token.value));
      const alias = (candidates.find(([use]) => use.parts.length > 1) ?? (isStruct ? undefined : candidates[0]))?.[1];
      if (alias) return [{ start, end: start + 2 * length - 1, tokens: [alias] }];
    }
    return [];
  });
}

function endAlike(a: string[], b: string[]): boolean {
  const length = Math.min(a.length, b.length);
  return a.slice(-length).every((part, index) => sameName(part, b.at(index - length) ?? ""));
}
