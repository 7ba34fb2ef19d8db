import { uniq } from "es-toolkit";
import { clip } from "../../base/text.ts";
import type { Aspects, SchemaField } from "../../datahub/aspects.ts";
import { squeeze } from "../../datahub/intent.ts";
import { plainPath } from "../../datahub/urn.ts";

export interface Column {
  name: string;
  type: string;
  /** The type that a v2 path gives. Avro sources put it there, and only a name in `type`. */
  shape: string | null;
  /** It has columns of its own, which its `type` may spell out. */
  nested: boolean;
  nullable: boolean;
  terms: string[];
  /** What its source says of it, then what people have written in DataHub. */
  description?: string;
}

const DESCRIPTION_LENGTH = 1000;

export const sorted = (items: string[] = []): string[] => uniq(items).sort();

/** A column keeps its name through a change of type, though its v2 path does not. A topic's key has columns of its own. */
export function columnName(path: string): string {
  return /^\[version=[^\]]*\]\.\[key=true\]/i.test(path) ? `[key].${plainPath(path)}` : plainPath(path);
}

function shapeOf(path: string): string[] {
  const own = /(?:\[type=[^\]]*\]\.)+(?=[^.]*$)/.exec(path)?.[0];
  // A top-level field's path starts with the name of its record, which is no part of its type.
  const types = [...(own ?? "").matchAll(/\[type=([^\]]*)\]/g)].map((match) => match[1] as string);
  return own ? [(plainPath(path).includes(".") || types.length === 1 ? types : types.slice(1)).join(" of ")] : [];
}

export function columnsOf({
  schemaMetadata,
  editableSchemaMetadata,
  mlFeatureProperties,
  mlPrimaryKeyProperties,
}: Partial<Aspects>): Column[] | null {
  const dataType = (mlFeatureProperties ?? mlPrimaryKeyProperties)?.dataType;
  if (dataType && dataType !== "UNKNOWN")
    return [{ name: "value", type: dataType, shape: null, nested: false, nullable: true, terms: [] }];
  if (!schemaMetadata) return null;
  // The members of a union have paths of their own, and one name.
  const members = new Map<string, SchemaField[]>();
  for (const field of schemaMetadata.fields)
    members.set(columnName(field.fieldPath), [...(members.get(columnName(field.fieldPath)) ?? []), field]);
  const edited = new Map(
    editableSchemaMetadata?.editableSchemaFieldInfo.map((info) => [columnName(info.fieldPath), info]),
  );
  const parents = new Set([...members.keys()].map((name) => name.slice(0, Math.max(0, name.lastIndexOf(".")))));
  return [...members.keys()].sort().map((name) => {
    const fields = members.get(name) ?? [];
    const descriptions = [...fields, edited.get(name)].map((field) =>
      clip(squeeze(field?.description ?? ""), DESCRIPTION_LENGTH, ""),
    );
    const description = uniq(descriptions).join(" ").trim();
    return {
      ...(description && { description }),
      name,
      type: sorted(fields.map((field) => squeeze(field.nativeDataType))).join(" | "),
      shape: sorted(fields.flatMap((field) => shapeOf(field.fieldPath))).join(" | ") || null,
      nested: parents.has(name),
      nullable: fields.some((field) => field.nullable === true),
      terms: sorted(
        [...fields, edited.get(name)].flatMap((field) => field?.glossaryTerms?.terms.map((term) => term.urn) ?? []),
      ),
    };
  });
}

/** Pairs each column with the one that it has become. Connectors can change the letter case of all of them at once. */
export function counterparts(before: Column[], after: Column[]): Map<Column, Column | undefined> {
  const [had, has] = [new Set(before.map(({ name }) => name)), new Map(after.map((column) => [column.name, column]))];
  const recased = new Map(
    after.filter(({ name }) => !had.has(name)).map((column) => [column.name.toLowerCase(), column]),
  );
  return new Map(before.map((was) => [was, has.get(was.name) ?? recased.get(was.name.toLowerCase())]));
}
