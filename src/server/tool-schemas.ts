import type { StandardSchemaWithJSON } from "@modelcontextprotocol/server";
import { isPlainObject, mapValues, once, pick } from "es-toolkit";
import { z } from "zod";

type Schema = z.core.JSONSchema.JSONSchema;

/**
 * Clients pass a tool's schema to a model's API, which refuses the whole list of tools over one keyword or regular
 * expression that it lacks. These keywords mean the same in draft-07, in 2020-12 and in those APIs' subsets. Zod still
 * enforces what is left out.
 */
const PORTABLE_KEYWORDS = [
  "type",
  "description",
  "required",
  "enum",
  "default",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
] as const;

/** A looser schema, in portable keywords only. It names no dialect, because a validator refuses any but its own. */
export function portable(schema: Schema): Schema {
  const { properties, items, prefixItems } = schema;
  const variants = schema.anyOf ?? schema.oneOf;
  const inner = (value: unknown): Schema => (isPlainObject(value) ? portable(value) : {});
  return {
    ...pick(schema, PORTABLE_KEYWORDS),
    ...(schema.const !== undefined && { enum: [schema.const] }),
    ...(properties && { properties: mapValues(properties, inner) }),
    ...(schema.type === "array" && { items: inner(prefixItems ? {} : items) }),
    ...(variants && { anyOf: variants.map(inner) }),
  };
}

/** Validates as the given schema does, and describes itself portably. The description is worked out once. */
export function toolSchema(schema: z.ZodType): StandardSchemaWithJSON {
  const described = (io: "input" | "output"): (() => Schema) => once(() => portable(z.toJSONSchema(schema, { io })));
  const { version, vendor, validate } = schema["~standard"];
  return {
    "~standard": { version, vendor, validate, jsonSchema: { input: described("input"), output: described("output") } },
  };
}
