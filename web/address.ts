/** A place in the page: `#/<section>/<id>?<params>`. */
export interface Address {
  section: string;
  id?: string;
  params?: Params;
}

export type Params = Record<string, string | undefined>;

export function hashOf({ section, id, params = {} }: Address): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1]));
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ""}${query.size > 0 ? `?${query}` : ""}`;
}

/** A link that was cut short or typed by hand may hold a stray percent sign. */
function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function addressOf(hash: string): Address & { params: Params } {
  const [, section, id, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const params = Object.fromEntries(new URLSearchParams(query));
  return { section: section || "memories", id: id ? decoded(id) : undefined, params };
}
