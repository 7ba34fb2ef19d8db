// The text in the graph's boxes. A name is never cut, since any part of it may be what tells it from its neighbours.

/** The database and schema that all these names start with, as in `shop.public.`, or nothing. */
export function sharedQualifier(names: string[]): string {
  const parts = names.length > 1 ? (names[0]?.match(/[^.]*\.(?=.)/g) ?? []) : [];
  const prefixes = parts.map((_, at) => parts.slice(0, at + 1).join(""));
  return prefixes.findLast((prefix) => names.every((name) => name.startsWith(prefix) && name !== prefix)) ?? "";
}

/** Breaks a name into lines of at most a width: after a dot, underscore, slash, hyphen or space wherever it can. */
export function linesOf(name: string, most: number, widthOf: (text: string) => number): string[] {
  const words = name.split(/(?<=[._/ -])/);
  const letters = (word: string): string[] => [...new Intl.Segmenter().segment(word)].map(({ segment }) => segment);
  const lines: string[] = [];
  for (const piece of words.flatMap((word) => (widthOf(word) > most ? letters(word) : word))) {
    const line = lines.at(-1);
    if (line !== undefined && widthOf(line + piece) <= most) lines[lines.length - 1] = line + piece;
    else lines.push(piece);
  }
  return lines;
}
