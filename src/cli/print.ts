import Table from "cli-table3";
import { clip } from "../base/text.ts";

/** Replaces control characters, because catalog text may hold escape sequences that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, " ");
}

const BORDERS =
  "top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid";
const PLAIN = {
  chars: { ...Object.fromEntries(BORDERS.split(" ").map((part) => [part, ""])), middle: "  " },
  style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
};

/** Aligned columns, without borders. */
export function table(head: string[], rows: string[][]): string {
  const laidOut = new Table({ ...PLAIN, head });
  for (const row of rows) laidOut.push(row.map(printable));
  return laidOut.toString().replace(/ +$/gm, "");
}

/** Puts text on one line of at most this length. */
export function shorten(text: string, length: number): string {
  return clip(text.replace(/\s+/g, " "), length);
}

/** An ISO time, to the minute. */
export const minute = (iso: string): string => iso.slice(0, 16).replace("T", " ");

export function print<Answer>(flags: { json?: boolean }, answer: Answer, readable: (answer: Answer) => string): void {
  console.log(flags.json ? JSON.stringify(answer, null, 2) : printable(readable(answer)));
}
