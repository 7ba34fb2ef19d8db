import type { z } from "zod";
import { CONFIG_JSON_SCHEMA } from "./json-schema.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** One setting. In a path, `[]` stands for an element of a list. */
export interface Key {
  path: string[];
  schema: JsonSchema;
  required: boolean;
}

function keysUnder(node: JsonSchema, path: string[], required: boolean): Key[] {
  const variants = [node, ...(node.anyOf ?? node.oneOf ?? [])];
  const children = variants.flatMap((variant) =>
    Object.entries(variant.properties ?? {}).flatMap(([name, child]) =>
      keysUnder(child as JsonSchema, [...path, name], variant.required?.includes(name) ?? false),
    ),
  );
  if (children.length > 0 || node.properties) return children;
  const items = node.items as JsonSchema | undefined;
  const inside = items?.properties || items?.anyOf || items?.oneOf ? keysUnder(items, [...path, "[]"], false) : [];
  return [{ path, schema: node, required }, ...inside];
}

/** Every setting, in the schema's order. */
export function configKeys(): Key[] {
  return keysUnder(CONFIG_JSON_SCHEMA, [], false);
}

/** The variable that sets a key. Keys inside a list have none: the list's own variable takes YAML. */
export function variableOf(key: Key): string | undefined {
  return key.path.includes("[]") ? undefined : `VIGIL_${key.path.join("_").toUpperCase()}`;
}
