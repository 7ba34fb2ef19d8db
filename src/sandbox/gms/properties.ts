import { isDeepStrictEqual } from "node:util";
import { atLeast } from "../model/modes.ts";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, valuesAt } from "../model/registry.ts";
import { typeOf } from "../model/urn.ts";
import type { Store } from "./store.ts";

type Value = { string?: string; double?: number };
type Assignment = { propertyUrn: string; values: Value[] };

/** Lucene's limit on a keyword, which 1.7 enforces on a value before it is stored. */
const MAX_VALUE_BYTES = 32_766;

function fits(value: Value, definition: Aspect): boolean {
  const allowed = valuesAt(definition, "allowedValues.value");
  if (allowed.length > 0 && !allowed.some((one) => isDeepStrictEqual(one, value))) return false;
  const kind = String(definition.valueType).split(".").at(-1);
  if (kind === "number") return value.double !== undefined;
  if (value.string === undefined) return false;
  if (kind === "date") return /^\d{4}-\d\d-\d\d$/.test(value.string);
  if (kind !== "urn") return true;
  const types = valuesAt(definition, "typeQualifier.allowedTypes");
  const typeUrn = `urn:li:entityType:datahub.${typeOf(value.string)}`;
  return /^urn:li:\w+:./.test(value.string) && (types.length === 0 || types.includes(typeUrn));
}

/** Checks assignments against the definitions that earlier requests stored. From 1.6 GMS keeps those that have none. */
export function checkAssignments(aspect: unknown, store: Store): void {
  const all = valuesAt(aspect, "properties") as Assignment[];
  const definitionOf = ({ propertyUrn }: Assignment): Aspect | undefined =>
    store.latest(propertyUrn, "propertyDefinition")?.value;
  for (const assignment of all) {
    const { propertyUrn } = assignment;
    const refuse = (why: string): never => {
      throw new Refusal("validation", `Property ${propertyUrn} ${why}`);
    };
    const [definition, values] = [definitionOf(assignment), valuesAt(assignment, "values") as Value[]];
    if (!definition && (!atLeast(store.mode, "1.6") || !all.some(definitionOf))) refuse("has no definition");
    if (!definition) continue;
    if (!store.isLive(propertyUrn)) refuse("is soft deleted");
    if (all.filter((other) => other.propertyUrn === propertyUrn).length > 1) refuse("has multiple entries");
    if (definition.cardinality !== "MULTIPLE" && values.length > 1) refuse("has cardinality 1, but several values");
    const misfit = values.find((value) => !fits(value, definition));
    if (misfit) refuse(`of type ${definition.valueType} does not allow ${JSON.stringify(misfit)}`);
    const oversized = values.some(({ string = "" }) => Buffer.byteLength(string) > MAX_VALUE_BYTES);
    if (oversized && atLeast(store.mode, "1.7")) refuse(`has a value of more than ${MAX_VALUE_BYTES} bytes`);
  }
}

/** The values of a soft-deleted property stay in the store, and reads leave them out. */
export function withoutSoftDeleted(aspect: Aspect, store: Store): Aspect {
  const shown = ({ propertyUrn }: Assignment): boolean => store.latest(propertyUrn, "status")?.value.removed !== true;
  return { ...aspect, properties: (valuesAt(aspect, "properties") as Assignment[]).filter(shown) };
}

const DEFINITION_FORMATS: Record<string, RegExp> = {
  qualifiedName: /^\S+$/,
  valueType: /^urn:li:dataType:datahub\.(string|rich_text|number|date|urn)$/,
  version: /^\d{14}$/,
};

/** The field that a property's values have in the search index. */
export function searchFieldOf(definition: unknown): string {
  const { qualifiedName, version, valueType } = (definition ?? {}) as Aspect;
  const name = String(qualifiedName).replaceAll(".", "_");
  return version ? `_versioned.${name}.${version}.${String(valueType).split(".").at(-1)}` : name;
}

export function checkDefinition(definition: unknown, store: Store, urn: string): void {
  const field = searchFieldOf(definition);
  if (atLeast(store.mode, "1.7") && store.searchFields.has(field) && !store.latest(urn, "propertyDefinition")) {
    throw new Refusal("validation", `The search field ${field} collides with an existing property mapping`);
  }
  for (const [field, format] of Object.entries(DEFINITION_FORMATS)) {
    const invalid = valuesAt(definition, field).some((value) => !format.test(String(value)));
    if (invalid) throw new Refusal("validation", `The ${field} of a Structured Property must match ${format}`);
  }
}

/** From 1.8, a property or its definition may be hard-deleted only once the property has been soft-deleted. */
export function checkDeletion(urn: string, store: Store): void {
  if (atLeast(store.mode, "1.8") && store.isLive(urn)) {
    throw new Refusal("argument", `Structured property ${urn} must be soft-deleted before it is hard-deleted`);
  }
}

/** A definition may narrow what it accepts only under a higher version, and never changes its name. */
export function checkRedefinition(after: Aspect, before: Aspect | undefined): Aspect {
  if (!before) return after;
  if (before.qualifiedName !== after.qualifiedName) {
    throw new Refusal("validation", "Cannot change the fully qualified name of a Structured Property");
  }
  const allowed = valuesAt(after, "allowedValues.value");
  const wasAllowed = valuesAt(before, "allowedValues.value");
  const narrows =
    before.valueType !== after.valueType ||
    (before.cardinality === "MULTIPLE" && after.cardinality !== "MULTIPLE") ||
    (allowed.length > 0 && !(wasAllowed.length > 0 && wasAllowed.every((value) => fits(value as Value, after))));
  if (narrows && String(after.version ?? "") <= String(before.version ?? "")) {
    throw new Refusal("validation", "A backwards incompatible change to a Structured Property needs a higher version");
  }
  return after;
}
