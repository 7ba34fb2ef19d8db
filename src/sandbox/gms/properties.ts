import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, valuesAt } from "../model/registry.ts";
import { typeOf } from "../model/urn.ts";
import type { Store } from "./store.ts";

type Value = { string?: string; double?: number };
type Assignment = { propertyUrn: string; values: Value[] };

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

/**
 * Checks assignments against definitions stored by earlier requests, and returns the aspect that is to be stored.
 * Those in `settled` are left alone, so that a patch answers only for what it changes.
 */
export function checkAssignments(store: Store, aspect: Aspect, settled: unknown[]): Aspect {
  const all = aspect.properties as Assignment[];
  const properties = all.filter((assignment) => {
    if (settled.some((one) => isDeepStrictEqual(one, assignment))) return true;
    const { propertyUrn, values } = assignment;
    const refuse = (why: string): never => {
      throw new Refusal("validation", `Property ${propertyUrn} ${why}`);
    };
    const definition = store.latest(propertyUrn, "propertyDefinition")?.value;
    if (!definition) return store.mode === "1.6" ? false : refuse("has no definition");
    if (!store.isLive(propertyUrn)) refuse("is soft deleted");
    if (all.filter((other) => other.propertyUrn === propertyUrn).length > 1) refuse("has multiple entries");
    if (definition.cardinality !== "MULTIPLE" && values.length > 1) refuse("has cardinality 1, but several values");
    const misfit = values.find((value) => !fits(value, definition));
    if (misfit) refuse(`of type ${definition.valueType} does not allow ${JSON.stringify(misfit)}`);
    return true;
  });
  if (all.length > 0 && properties.length === 0) {
    throw new Refusal("validation", `No assignment remains: ${all[0]?.propertyUrn} has no definition`);
  }
  return { ...aspect, properties };
}

/** A definition may narrow what it accepts only under a higher version, and never changes its name. */
export function checkRedefinition(before: Aspect, after: Aspect): void {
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
}
