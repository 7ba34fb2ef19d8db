import { mapValues } from "es-toolkit";
import { z } from "zod";
import type { Aspect } from "./aspect.ts";
import { descend, keyedBy, type Lists, PatchError, type Quirks, toLists, toTrees } from "./patch-lists.ts";
import { templateFor } from "./patch-templates.ts";

// Applies JSON patches to aspects as GMS does. The sandbox and `vigil impact` share it.

const operations = z.array(
  z.object({
    op: z.enum(["add", "remove", "replace"]),
    path: z.string().startsWith("/"),
    value: z.unknown().optional(),
  }),
);
const patchBody = z.union([
  operations.transform((patch) => ({ patch, arrayPrimaryKeys: {}, forceGenericPatch: false })),
  z.object({
    patch: operations,
    arrayPrimaryKeys: z.record(z.string(), z.array(z.string())).default({}),
    forceGenericPatch: z.boolean().default(false),
  }),
]);

export interface Patch {
  operations: z.infer<typeof operations>;
  lists: Lists;
  initial: Aspect;
  /** The generic engine loses the proposal's headers and system metadata. */
  generic: boolean;
}

export function parsePatch(aspectName: string, body: unknown, quirks: Quirks = {}): Patch {
  const { data } = patchBody.safeParse(body);
  if (!data) throw new PatchError("Invalid JSON Patch: only add, remove and replace operations are supported");
  const keys: Record<string, string[]> = data.arrayPrimaryKeys;
  const generic = data.forceGenericPatch || Object.keys(keys).length > 0;
  const template = templateFor(aspectName, quirks);
  if (!generic && !template) throw new PatchError(`Aspect ${aspectName} has no patch template`);
  const lists = generic ? mapValues(keys, (fields) => keyedBy(fields, quirks)) : (template?.lists ?? {});
  const initial = { ...mapValues(template?.lists ?? {}, () => []), ...template?.initial };
  return { operations: data.patch, lists, initial, generic };
}

export function applyPatch({ operations, lists, initial }: Patch, current: Aspect | undefined): Aspect {
  const aspect = toTrees(structuredClone(current ?? initial), lists);
  for (const { op, path, value } of operations) {
    const steps = path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = steps.pop() ?? "";
    const parent = descend(aspect, steps.slice(1));
    if (last === "__proto__" || (op === "replace" && !Object.hasOwn(parent, last))) {
      throw new PatchError(`Invalid JSON Patch: there is nothing to ${op} at ${path}`);
    }
    if (op === "remove") delete parent[last];
    else parent[last] = structuredClone(value);
  }
  return toLists(aspect, lists);
}
