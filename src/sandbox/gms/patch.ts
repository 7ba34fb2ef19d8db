import { isPlainObject } from "es-toolkit";
import { z } from "zod";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, type Mode, valuesAt } from "../model/registry.ts";

const operations = z.array(
  z.object({ op: z.enum(["add", "remove"]), path: z.string().startsWith("/"), value: z.unknown().optional() }),
);
const patchBody = z.union([
  operations.transform((patch) => ({ patch, arrayPrimaryKeys: {}, forceGenericPatch: false })),
  z.object({
    patch: operations,
    arrayPrimaryKeys: z.record(z.string(), z.array(z.string())).default({}),
    forceGenericPatch: z.boolean().default(false),
  }),
]);

/** For each array field, the fields of its elements by which a patch's path addresses them. */
type Keys = Record<string, string[]>;

export interface Patch {
  operations: z.infer<typeof operations>;
  keys: Keys;
  /** The generic engine loses the proposal's headers and system metadata. */
  generic: boolean;
}

function templateKeys(aspectName: string, mode: Mode): Keys | undefined {
  const source = mode === "1.5" ? ["attribution␟source"] : [];
  const templates: Record<string, Keys | undefined> = {
    globalTags: { tags: ["tag", ...source] },
    structuredProperties: { properties: ["propertyUrn", ...source] },
    glossaryTerms: { terms: ["urn", ...source] },
    ownership: { owners: ["owner", "type"] },
    upstreamLineage: { upstreams: ["dataset"] },
    editableSchemaMetadata: { editableSchemaFieldInfo: ["fieldPath"] },
    datasetProperties: {},
    editableDatasetProperties: {},
    status: mode === "1.6" ? {} : undefined,
  };
  return templates[aspectName];
}

export function parsePatch(aspectName: string, body: unknown, mode: Mode): Patch {
  const { data } = patchBody.safeParse(body);
  if (!data) throw new Refusal("internal", "Invalid JSON Patch: the sandbox takes add and remove operations");
  const generic = data.forceGenericPatch || Object.keys(data.arrayPrimaryKeys).length > 0;
  const keys = generic ? data.arrayPrimaryKeys : templateKeys(aspectName, mode);
  if (!keys) throw new Refusal("internal", `Aspect ${aspectName} has no patch template`);
  return { operations: data.patch, keys, generic };
}

function descend(root: Aspect, path: string[]): Aspect {
  let node = root;
  for (const key of path) {
    if (key === "__proto__") throw new Refusal("internal", "Invalid JSON Patch path");
    if (!Object.hasOwn(node, key)) node[key] = {};
    if (!isPlainObject(node[key])) throw new Refusal("internal", `Cannot patch inside ${key}: it is not an object`);
    node = node[key] as Aspect;
  }
  return node;
}

/** Elements that share all their keys merge, which is how 1.6 loses one of two sources' entries for a tag. */
function toTree(elements: unknown[], keys: string[]): Aspect {
  const tree: Aspect = {};
  for (const element of elements) {
    const path = keys.map((key) => String(valuesAt(element, key.replaceAll("␟", "."))[0] ?? ""));
    Object.assign(descend(tree, path), element);
  }
  return tree;
}

function fromTree(node: unknown, depth: number, mode: Mode): unknown[] {
  // v1.5.0 keeps an array at a leaf as one element, and the aspect then fails validation.
  if (depth === 0) return Array.isArray(node) && mode !== "1.5.0" ? node : [node];
  return typeof node === "object" ? Object.values(node ?? {}).flatMap((child) => fromTree(child, depth - 1, mode)) : [];
}

export function applyPatch(patch: Patch, aspectName: string, current: Aspect | undefined, mode: Mode): Aspect {
  const aspect = structuredClone(current ?? {});
  if (aspectName === "glossaryTerms") aspect.auditStamp ??= { time: 0, actor: "urn:li:corpuser:__datahub_system" };
  for (const [field, keys] of Object.entries(patch.keys)) aspect[field] = toTree(valuesAt(aspect, field), keys);
  for (const { op, path, value } of patch.operations) {
    const steps = path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = steps.pop() ?? "";
    const parent = descend(aspect, steps.slice(1));
    if (op === "add") parent[last] = structuredClone(value);
    else delete parent[last];
  }
  for (const [field, keys] of Object.entries(patch.keys)) {
    if (!Array.isArray(aspect[field])) aspect[field] = fromTree(aspect[field], keys.length, mode);
  }
  return aspect;
}
