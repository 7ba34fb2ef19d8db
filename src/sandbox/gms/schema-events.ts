import { isDeepStrictEqual } from "node:util";
import { xor } from "es-toolkit";
import { type Aspect, valuesAt } from "../model/registry.ts";

export const GRADES = ["NONE", "PATCH", "MINOR", "MAJOR"] as const;
export type Grade = (typeof GRADES)[number];

export interface ChangeEvent {
  entityUrn: string;
  category: string;
  operation: "ADD" | "MODIFY" | "REMOVE";
  modifier?: string;
  parameters?: Record<string, unknown>;
  semVerChange: Grade;
  description: string;
}

export interface Field {
  fieldPath: string;
  nativeDataType: string;
  description?: string;
  nullable?: boolean;
}

export function fieldUrn(dataset: string, path: string): string {
  const escaped = path.replaceAll("(", "%28").replaceAll(")", "%29").replaceAll(",", "%2C");
  return `urn:li:schemaField:(${dataset},${escaped})`;
}

function simplePath({ fieldPath }: Field): string {
  if (!fieldPath.startsWith("[version=2.0]")) return fieldPath;
  const steps = fieldPath.replace(/\[[^\]]*\]/g, "").split(".");
  return steps.filter(Boolean).join(".");
}

function looksRenamed(a: Field, b: Field): boolean {
  const parent = ({ fieldPath }: Field): string => fieldPath.slice(0, fieldPath.lastIndexOf(".") + 1);
  return a.nativeDataType === b.nativeDataType && a.description === b.description && parent(a) === parent(b);
}

/**
 * Pairs old fields with new ones as DataHub does, mistakes included. It walks both lists in path order. A field whose
 * path is missing from the other list counts as renamed to the first remaining field there that looks like it. A field
 * that is identical in what remains of both lists is never chosen.
 */
export function pairFields(before: Aspect | undefined, after: Aspect): [old?: Field, now?: Field][] {
  const byPath = (schema?: Aspect): Field[] =>
    (valuesAt(schema, "fields") as Field[]).sort((a, b) => (a.fieldPath < b.fieldPath ? -1 : 1));
  const [olds, news] = [byPath(before), byPath(after)];
  const pairs: [Field?, Field?][] = [];
  const takeLookalike = (field: Field, own: Field[], other: Field[]): Field | undefined => {
    const survives = (one: Field): boolean =>
      own.some((twin) => twin.fieldPath === one.fieldPath && isDeepStrictEqual(twin, one));
    const index = other.findIndex((one) => looksRenamed(field, one) && !survives(one));
    return index < 0 ? undefined : other.splice(index, 1)[0];
  };
  while (olds.length > 0 || news.length > 0) {
    const [old, now] = [olds[0], news[0]];
    if (old?.fieldPath === now?.fieldPath) pairs.push([olds.shift(), news.shift()]);
    else if (old && (!now || old.fieldPath < now.fieldPath)) pairs.push([olds.shift(), takeLookalike(old, olds, news)]);
    else if (now) pairs.push([takeLookalike(now, news, olds), news.shift()]);
  }
  return pairs;
}

/** How Timeline begins the description of a change of each grade. */
const OPENINGS = {
  MAJOR: "A backwards incompatible change due to",
  MINOR: "A forwards & backwards compatible change due to",
};

export function schemaEvents(urn: string, before: Aspect | undefined, after: Aspect): ChangeEvent[] {
  const event = (
    { fieldPath, nullable = false }: Pick<Field, "fieldPath" | "nullable">,
    operation: ChangeEvent["operation"],
    modificationCategory: string,
    semVerChange: keyof typeof OPENINGS,
    cause: string,
  ): ChangeEvent => ({
    entityUrn: urn,
    category: "TECHNICAL_SCHEMA",
    operation,
    modifier: fieldUrn(urn, fieldPath),
    parameters: { fieldPath, fieldUrn: fieldUrn(urn, fieldPath), nullable, modificationCategory },
    semVerChange,
    description: `${OPENINGS[semVerChange]} ${cause}`,
  });
  const events: ChangeEvent[] = [];
  for (const [old, now] of pairFields(before, after)) {
    if (old && now && old.fieldPath !== now.fieldPath) {
      const names = `'${simplePath(old)} to ${simplePath(now)}'`;
      events.push(event(old, "MODIFY", "RENAME", "MINOR", `renaming of the field ${names}.`));
    } else if (old && now && old.nativeDataType !== now.nativeDataType) {
      const change = `'${simplePath(now)}' changed from '${old.nativeDataType}' to '${now.nativeDataType}'`;
      events.push(event(old, "MODIFY", "TYPE_CHANGE", "MAJOR", `native datatype of the field ${change}.`));
    } else if (old && !now) {
      events.push(event(old, "REMOVE", "OTHER", "MAJOR", `removal of field: '${simplePath(old)}'.`));
    } else if (now && !old) {
      events.push(event(now, "ADD", "OTHER", "MINOR", `the newly added field '${simplePath(now)}'.`));
    }
  }
  const oldKeys = valuesAt(before, "primaryKeys");
  for (const fieldPath of xor(oldKeys, valuesAt(after, "primaryKeys")).map(String)) {
    const what = oldKeys.includes(fieldPath) ? "removal" : "addition";
    events.push(event({ fieldPath }, "MODIFY", "OTHER", "MAJOR", `${what} of the primary key field '${fieldPath}'`));
  }
  return events;
}
