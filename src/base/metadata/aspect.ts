export type Aspect = Record<string, unknown>;

export const SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system";

/** The values at a dotted path, looking into every element of each array on the way. */
export function valuesAt(value: unknown, path: string): unknown[] {
  let found = [value];
  for (const key of path.split(".")) {
    const next: unknown[] = [];
    for (const node of found) {
      const field = (node as Aspect | undefined)?.[key];
      if (Array.isArray(field)) for (const element of field) next.push(element);
      else if (field !== undefined && field !== null) next.push(field);
    }
    if (next.length === 0) return next;
    found = next;
  }
  return found;
}
