import { difference, differenceBy, xorBy } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import { excerpts, listOf } from "../../base/text.ts";
import { entityTypeOf, nameOf } from "../../datahub/urn.ts";
import { compareTypes, type TypeChange } from "./column-types.ts";
import { type Column, counterparts } from "./columns.ts";
import { changesMeaning } from "./descriptions.ts";
import type { DIFFERENCE_KINDS } from "./finding.ts";
import type { Snapshot } from "./snapshot.ts";

/** One way in which an entity now differs from its baseline. */
export interface Difference {
  kind: (typeof DIFFERENCE_KINDS)[number];
  urn: string;
  column: string | null;
  before: string | null;
  after: string | null;
  /** Of the whole new text, where `after` is only a part of it. A later edit outside that part is a new revision. */
  digest?: string;
  /** The columns that it can affect. Absent if it can affect any. */
  touches?: string[];
}

export const EXCERPT_LENGTH = 1500;

function typeChange(was: Column, is: Column): { change: TypeChange; before: string; after: string } {
  // A struct's type lists its members, which are compared as columns of their own.
  const outer = (type: string): string => (was.nested || is.nested ? type.replace(/[<(].*/s, "") : type);
  const change = compareTypes(outer(was.type), outer(is.type));
  if (change !== "same" || !was.shape || !is.shape) return { change, before: was.type, after: is.type };
  return { change: compareTypes(was.shape, is.shape), before: was.shape, after: is.shape };
}

const KINDS_OF_TYPE_CHANGE = {
  widened: "type-widened",
  retyped: "column-retyped",
  unclassified: "type-changed",
} as const;

function columnDifferences(urn: string, before: Column[], after: Column[]): Difference[] {
  const pairs = counterparts(before, after);
  const added = difference(after, [...pairs.values()]);
  return [...pairs].flatMap(([was, is]): Difference[] => {
    const found: Difference[] = [];
    const add = (kind: Difference["kind"], before: string, after: string | null): void =>
      void found.push({ kind, urn, column: was.name, touches: [was.name], before, after });
    if (!is) {
      // Nothing in the catalog tells a rename from a drop and an add, so a newcomer of the same type is only a hint.
      add("column-dropped", was.type, added.find((column) => column?.type === was.type)?.name ?? null);
      return found;
    }
    const type = typeChange(was, is);
    // A feature's types are DataHub's own list, in which no two are alike.
    const change = type.change === "unclassified" && entityTypeOf(urn) !== "dataset" ? "retyped" : type.change;
    if (change !== "same") add(KINDS_OF_TYPE_CHANGE[change], type.before, type.after);
    const nulls = (column: Column): string => (column.nullable ? "nullable" : "not null");
    if (was.nullable !== is.nullable) add("nullability-changed", nulls(was), nulls(is));
    if (was.description && is.description && changesMeaning(was.description, is.description))
      add("description-changed", ...excerpts(was.description, is.description, EXCERPT_LENGTH));
    return found;
  });
}

/** What differs within one entity. Changes to its inputs and its SQL involve others: see `drift.ts` and `sql-changes.ts`. */
export function differences(was: Snapshot, is: Snapshot): Difference[] {
  const whole = { urn: is.urn, column: null };
  if (is.state !== "live") return [{ ...whole, kind: "deleted", before: "live", after: is.state }];
  // A table that is being ingested again after a hard delete exists for a moment without its schema.
  if (was.columns && !is.columns && is.urn.startsWith("urn:li:dataset:"))
    return [{ ...whole, kind: "schema-missing", before: `${was.columns.length} columns`, after: null }];

  const found = was.columns && is.columns ? columnDifferences(is.urn, was.columns, is.columns) : [];
  const addText = (kind: Difference["kind"], then: string, now: string, touches?: string[]): void => {
    const [before, after] = excerpts(then, now, EXCERPT_LENGTH);
    found.push({ ...whole, kind, before, after, touches, ...(after !== now && { digest: digest(now) }) });
  };
  const keyed = xorBy(was.key, is.key, (name) => name.toLowerCase());
  const keyOf = ({ key }: Snapshot): string => key.map(nameOf).join(", ") || "none";
  if (keyed.length > 0 && (was.columns || was.key.length > 0)) addText("key-changed", keyOf(was), keyOf(is), keyed);
  if (was.definition && was.definition !== is.definition) addText("redefined", was.definition, is.definition ?? "");
  if (is.deprecated && !was.deprecated) found.push({ ...whole, kind: "deprecated", before: null, after: null });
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
    items.length > 0 ? [`${what} added: ${listOf(items, 10)}`] : [];
  const edited = (["description", "tags", "links"] as const).filter(
    (name) => was.trimmings[name] !== is.trimmings[name],
  );
  return [
    ...listed(
      "columns",
      differenceBy(names(is), names(was), (name) => name.toLowerCase()),
    ),
    ...listed("inputs", difference(is.inputs, was.inputs).map(nameOf)),
    ...edited.map((name) => `${name} edited`),
  ].map((remark) => `${nameOf(is.urn)}: ${remark}`);
}
