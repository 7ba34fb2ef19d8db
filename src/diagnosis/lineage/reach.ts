/** Everything that can be reached from the start, breadth first, each with the node that led to it. */
export function reach(start: string[], next: (urn: string) => readonly string[]): Map<string, string | undefined> {
  const found = new Map<string, string | undefined>(start.map((urn) => [urn, undefined]));
  for (const [urn] of found) {
    for (const neighbour of next(urn)) if (!found.has(neighbour)) found.set(neighbour, urn);
  }
  return found;
}

export function pathTo(urn: string, found: Map<string, string | undefined>): string[] {
  const path: string[] = [];
  for (let at: string | undefined = urn; at !== undefined; at = found.get(at)) path.unshift(at);
  return path;
}
