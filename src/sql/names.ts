export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

/** A shorter list is quicker to search than to index. */
const MIN_INDEXED = 16;

const INDEXES = new WeakMap<object, { count: number; byName: Map<string, unknown[]> }>();

/**
 * The items that have a name, in any letter case. A query on thousands of columns looks up each of them, so a long list
 * is indexed. After that, items may only be appended to it.
 */
export function namedIn<Item extends { name: string }>(items: readonly Item[], name: string): Item[] {
  if (items.length < MIN_INDEXED) return items.filter((item) => sameName(item.name, name));
  const index = INDEXES.get(items) ?? { count: 0, byName: new Map<string, unknown[]>() };
  INDEXES.set(items, index);
  for (; index.count < items.length; index.count++) {
    const item = items[index.count] as Item;
    const key = item.name.toLowerCase();
    if (!index.byName.get(key)?.push(item)) index.byName.set(key, [item]);
  }
  return [...(index.byName.get(name.toLowerCase()) ?? [])] as Item[];
}
