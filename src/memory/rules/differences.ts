import { difference, xor } from "es-toolkit";
import { nameOf } from "../../datahub/urn.ts";
import { compareTypes, type TypeChange } from "./column-types.ts";
import type { Column, Snapshot } from "./snapshot.ts";
import { columnsChangedBy } from "./sql-changes.ts";

export const DIFFERENCE_KINDS = [
  "column-dropped",
  "column-retyped",
  "deleted",
  "schema-missing",
  "key-changed",
  "type-widened",
  "nullability-changed",
  "redefined",
  "deprecated",
  "sql-changed",
  "input-removed",
  "output-removed",
  "derivation-changed",
] as const;

/** One way in which an entity now differs from its baseline. */
export interface Difference {
  kind: (typeof DIFFERENCE_KINDS)[number];
  urn: string;
  column: string | null;
  before: string | null;
  after: string | null;
  /** The whole new text, where `after` is only a part of it. */
  uncut?: string;
  /** The columns that it can affect. Absent if it can affect any. */
  touches?: string[];
}

const EXCERPT_LENGTH = 1500;

/** Two long texts, cut down to where they part. */
export function excerpts(before: string, after: string, length: number): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = Math.max(before.length, after.length) > length ? Math.max(0, same - Math.floor(length / 3)) : 0;
  const cut = (text: string): string =>
    `${start > 0 ? "…" : ""}${text.slice(start, start + length).replace(/\p{Cs}/gu, "")}${text.length > start + length ? "…" : ""}`;
  return [cut(before), cut(after)];
}

function typeChange(was: Column, is: Column): { change: TypeChange; before: string; after: string } {
  // A struct's type lists its members, which are compared as columns of their own.
  const outer = (type: string): string => (was.nested || is.nested ? type.replace(/[<(].*/s, "") : type);
  const change = compareTypes(outer(was.type), outer(is.type));
  if (change !== "same" || !was.shape || !is.shape) return { change, before: was.type, after: is.type };
  return { change: compareTypes(was.shape, is.shape), before: was.shape, after: is.shape };
}

function columnDifferences(urn: string, before: Column[], after: Column[]): Difference[] {
  const [had, has] = [new Set(before.map(({ name }) => name)), new Map(after.map((column) => [column.name, column]))];
  const added = after.filter(({ name }) => !had.has(name));
  return before.flatMap((was): Difference[] => {
    const about = { urn, column: was.name, touches: [was.name] };
    const is = has.get(was.name);
    // Nothing in the catalog tells a rename from a drop and an add, so a newcomer of the same type is only a hint.
    if (!is)
      return [
        {
          ...about,
          kind: "column-dropped",
          before: was.type,
          after: added.find(({ type }) => type === was.type)?.name ?? null,
        },
      ];
    const { change, ...types } = typeChange(was, is);
    const nulls = (column: Column): string => (column.nullable ? "nullable" : "not null");
    const found: Difference[] =
      change === "same" ? [] : [{ ...about, ...types, kind: change === "widened" ? "type-widened" : "column-retyped" }];
    return was.nullable === is.nullable
      ? found
      : [...found, { ...about, kind: "nullability-changed", before: nulls(was), after: nulls(is) }];
  });
}

/** What differs within one entity. Changes to its inputs involve others, and are found by `driftOf`. */
export function differences(was: Snapshot, is: Snapshot): Difference[] {
  const whole = { urn: is.urn, column: null };
  if (is.state !== "live") return [{ ...whole, kind: "deleted", before: "live", after: is.state }];
  // A table that is being ingested again after a hard delete exists for a moment without its schema.
  if (was.columns && !is.columns && is.urn.startsWith("urn:li:dataset:"))
    return [{ ...whole, kind: "schema-missing", before: `${was.columns.length} columns`, after: null }];

  const found = was.columns && is.columns ? columnDifferences(is.urn, was.columns, is.columns) : [];
  const addText = (kind: Difference["kind"], then: string, now: string, touches?: string[]): void => {
    const [before, after] = excerpts(then, now, EXCERPT_LENGTH);
    found.push({ ...whole, kind, before, after, touches, uncut: after === now ? undefined : now });
  };
  const keyed = xor(was.key, is.key);
  const keyOf = ({ key }: Snapshot): string => key.map(nameOf).join(", ") || "none";
  if (keyed.length > 0 && (was.columns || was.key.length > 0)) addText("key-changed", keyOf(was), keyOf(is), keyed);
  if (was.definition && was.definition !== is.definition) addText("redefined", was.definition, is.definition ?? "");
  if (is.deprecated && !was.deprecated) found.push({ ...whole, kind: "deprecated", before: null, after: null });
  if (was.sql && is.sql && was.sql !== is.sql) {
    const changed = columnsChangedBy(was.sql, is.sql);
    if (changed === "all" || changed.length > 0)
      addText("sql-changed", was.sql, is.sql, changed === "all" ? undefined : changed);
  }
  for (const field of difference(was.fields, is.fields))
    found.push({ ...whole, kind: "input-removed", before: nameOf(field), after: null });
  for (const output of difference(was.outputs, is.outputs))
    found.push({ ...whole, kind: "output-removed", before: nameOf(output), after: null });
  return found;
}

/** Changes that leave a memory valid, and are only noted. */
export function remarks(was: Snapshot, is: Snapshot): string[] {
  if (is.state !== "live") return [];
  const names = (snapshot: Snapshot): string[] => snapshot.columns?.map(({ name }) => name) ?? [];
  const listed = (what: string, items: string[]): string[] =>
    items.length > 0 ? [`${what} added: ${items.slice(0, 10).join(", ")}${items.length > 10 ? ", …" : ""}`] : [];
  const edited = (["description", "tags", "links"] as const).filter(
    (name) => was.trimmings[name] !== is.trimmings[name],
  );
  return [
    ...listed("columns", difference(names(is), names(was))),
    ...listed("inputs", difference(is.inputs, was.inputs).map(nameOf)),
    ...edited.map((name) => `${name} edited`),
  ].map((remark) => `${nameOf(is.urn)}: ${remark}`);
}
