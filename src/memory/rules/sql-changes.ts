import { diffArrays } from "diff";
import { isEqual, uniq } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { excerpts } from "../../base/text.ts";
import { compareMeanings } from "../../sql/equivalence.ts";
import { withRunValuesOf } from "../../sql/run-values.ts";
import { filtersByDate, isTemplate, withoutLayout, withReferences, writingHooksIn } from "../../sql/templates.ts";
import { type Difference, EXCERPT_LENGTH } from "./differences.ts";
import type { Snapshot, SqlDefinition } from "./snapshot.ts";
import { type SqlReader, type SqlVersion, statementsOf } from "./sql-reader.ts";

const CONTEXT_WORDS = 3;
/** Comparing words takes time in proportion to the square of this. */
const MAX_WORDS_CHANGED = 200;

/** Two versions of an entity's SQL whose texts differ by more than a run's own values. */
export type SqlEdit = [before: SqlVersion, after: SqlVersion];

/** `times` are when DataHub stored each version. Nothing is parsed. */
export function sqlEditOf(was: Snapshot, is: Snapshot, times: [number, number]): SqlEdit | undefined {
  if (!was.sql || !is.sql || is.state !== "live") return undefined;
  const [old, sql] = [was.sql, is.sql];
  // Templates are compared where a version was not compiled, and where only they show which filter is the incremental one.
  const templates = [old.authored, sql.authored];
  const sufficeAlone = templates.some(filtersByDate) && !templates.map(withReferences).some(isTemplate);
  const areCompiled = old.compiled.length > 0 && sql.compiled.length > 0 && !sufficeAlone;
  if (old.abridged ? isSameText(old, sql) : !areCompiled && old.authored === sql.authored) return undefined;
  const [before, after] = [old, sql].map((one) => statementsOf(areCompiled ? one : { ...one, compiled: [] })) as [
    string[],
    string[],
  ];
  const aligned = after.map((text, at) =>
    withRunValuesOf(
      { text: before[at] ?? "", authored: old.authored, time: times[0] },
      { text, authored: sql.authored, time: times[1] },
    ),
  );
  return isEqual(before, aligned) && !changesHooks(old, sql)
    ? undefined
    : [
        { holder: was, statements: before },
        { holder: is, statements: aligned },
      ];
}

function changesHooks(before: SqlDefinition | null, after: SqlDefinition | null): boolean {
  return !before?.abridged && !isEqual(writingHooksIn(before?.authored ?? ""), writingHooksIn(after?.authored ?? ""));
}

export function isSameText(one: SqlDefinition, other: SqlDefinition): boolean {
  const plain = ({ authored, compiled }: SqlDefinition): string =>
    withoutLayout(authored || compiled.join("\n;\n")).replace(/\s/g, "");
  return plain(one) === plain(other);
}

/** The parts of two texts that differ, with a few words round each. */
function changedParts(before: string, after: string): [string, string] {
  const [old, words] = [before, after].map((text) => text.trim().split(/\s+/)) as [string[], string[]];
  const runs = diffArrays(old, words, {
    maxEditLength: MAX_WORDS_CHANGED,
    comparator: (a, b) => a === b || (!a.includes("'") && a.toLowerCase() === b.toLowerCase()),
  });
  if (!runs || runs.length === 1) return excerpts(old.join(" "), words.join(" "), EXCERPT_LENGTH);
  const shown = runs.map(({ added, removed, value }, at) => {
    const [head, tail] = [
      at === 0 ? [] : value.slice(0, CONTEXT_WORDS),
      at === runs.length - 1 ? [] : value.slice(-CONTEXT_WORDS),
    ];
    const isWhole = added || removed || value.length <= head.length + tail.length;
    return { added, removed, text: (isWhole ? value : [...head, "…", ...tail]).join(" ") };
  });
  const without = (side: "added" | "removed"): string => shown.flatMap((run) => (run[side] ? [] : run.text)).join(" ");
  return excerpts(without("added"), without("removed"), EXCERPT_LENGTH);
}

/** The columns of a table to which an edit gives other values, or "rows" if it can change which rows there are. */
function effectOf(edit: SqlEdit, table: string, reader: SqlReader): "rows" | string[] {
  if (changesHooks(edit[0].holder.sql, edit[1].holder.sql)) return "rows";
  const [before, after] = edit[0].holder.sql?.abridged ? [] : (reader.meanings(table, edit) ?? []);
  if (!before || !after) {
    const [old, text] = edit.map(({ statements }) => statements.map(withoutLayout));
    return isEqual(old, text) ? [] : "rows";
  }
  if (before.length !== after.length) return "rows";
  const effects = before.map((meaning, at) => compareMeanings(meaning, after[at] ?? meaning));
  // With several statements, one can fill a temporary table that the next one filters.
  if (effects.includes("rows") || (effects.length > 1 && effects.flat().length > 0)) return "rows";
  const columns = edit[0].holder.columns ?? [];
  // Where a star could not be expanded, only the schema tells a new column from one that replaces an old one.
  const had = new Set([...columns, ...(before[0]?.outputs ?? [])].map(({ name }) => name.toLowerCase()));
  const isNew = (name: string): boolean => name !== "*" && columns.length > 0 && !had.has(name);
  return uniq(effects.flat()).filter((name) => !isNew(name));
}

/** What an edit does to the table that the SQL builds, if anything. It touches `*` if it changes unknown columns. */
export function sqlDifferenceOf(edit: SqlEdit, table: string, reader: SqlReader): Difference | undefined {
  const effect = effectOf(edit, table, reader);
  if (effect.length === 0) return undefined;
  const [old, text] = edit.map(({ holder }) => holder.sql?.authored ?? "") as [string, string];
  // A changed macro or variable shows only in the compiled text, and a hook only in the template.
  const hidesEdits = isTemplate(withReferences(text)) || withoutLayout(old) === withoutLayout(text);
  const [before, after] =
    hidesEdits && !changesHooks(edit[0].holder.sql, edit[1].holder.sql)
      ? changedParts(edit[0].statements.join("; "), edit[1].statements.join("; "))
      : changedParts(old, text);
  const touches = effect === "rows" ? undefined : effect;
  const column =
    touches
      ?.filter((name) => name !== "*")
      .slice(0, 5)
      .join(", ") || null;
  return {
    kind: "sql-changed",
    urn: edit[1].holder.urn,
    column,
    before,
    after,
    touches,
    digest: digest([edit[1].statements, writingHooksIn(text)]),
  };
}
