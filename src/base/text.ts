import { round } from "es-toolkit";

/** Rounds to four significant digits, or from 1,000 up to a whole number. This hides how SQL engines differ in rounding. */
export function figure(value: number): number {
  return Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4));
}

export function percent(share: number): string {
  return `${round(share * 100, share > 0 && share < 0.01 ? 1 : 0)}%`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the first names with commas, and counts the rest: `a, b, c and 2 more`. */
export function listOf(names: string[], most = 3): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(", ")} and ${rest} more` : names.join(", ");
}

/** Cuts text to at most `length` UTF-16 units, ending with `mark` if it was cut. It never splits a surrogate pair. */
export function clip(text: string, length: number, mark = "…"): string {
  if (text.length <= length) return text;
  return text.slice(0, Math.max(0, length - mark.length)).replace(/\p{Cs}$/u, "") + mark;
}

/** An excerpt of each of two texts, around the first place where they differ. */
export function excerpts(before: string, after: string, length: number): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = Math.max(before.length, after.length) > length ? Math.max(0, same - Math.floor(length / 3)) : 0;
  const cut = (text: string): string =>
    `${start > 0 ? "…" : ""}${text.slice(start, start + length).replace(/\p{Cs}/gu, "")}${text.length > start + length ? "…" : ""}`;
  return [cut(before), cut(after)];
}
