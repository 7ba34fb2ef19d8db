import { round } from "es-toolkit";

/** Four significant digits, or the whole number: enough to read, and too few for an engine's rounding to show. */
export function figure(value: number): number {
  return Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4));
}

export function percent(share: number): string {
  return `${round(share * 100, share > 0 && share < 0.01 ? 1 : 0)}%`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function listOf(names: string[], most = 3): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(", ")} and ${rest} more` : names.join(", ");
}

/** Cuts text to at most `length` characters, the last of them an ellipsis. It never splits a surrogate pair. */
export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}/gu, "")}…` : text;
}

/** Two long texts, cut down to where they part. */
export function excerpts(before: string, after: string, length: number): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = Math.max(before.length, after.length) > length ? Math.max(0, same - Math.floor(length / 3)) : 0;
  const cut = (text: string): string =>
    `${start > 0 ? "…" : ""}${text.slice(start, start + length).replace(/\p{Cs}/gu, "")}${text.length > start + length ? "…" : ""}`;
  return [cut(before), cut(after)];
}
