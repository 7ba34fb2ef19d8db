// What can be told from the text of a dbt model, which is a Jinja template and which no SQL parser accepts.

const COMMENT = String.raw`\{#.*?(?:#\}|$)`;
const QUOTED = `"[^"]*"|'[^']*'`;
/** A hook in it is a string with braces of its own. */
const CONFIG = String.raw`\{\{-?\s*config\s*\((?:${QUOTED}|[^"'}]|\}(?!\}))*\}\}`;
const CHANGES_OWN_ROWS = /\b(?:update|delete\s+from|(?:insert|merge)\s+into|truncate(?:\s+table)?)\s+\{\{-?\s*this\b/i;
const SILENT = new RegExp(`${COMMENT}|${CONFIG}`, "gs");
const INCREMENTAL = /\{%-?\s*if\s+is_incremental\s*\(\s*\)\s*-?%\}(?:(?!\{%).)*\{%-?\s*endif\s*-?%\}/gs;
const REFERENCE = /\{\{-?\s*(?:ref|source)\s*\((?:\s*['"][\w-]+['"]\s*,)?\s*['"](\w+)['"]\s*\)\s*-?\}\}/g;
const PIECE = new RegExp(
  String.raw`(--[^\n]*|/\*.*?\*/|${COMMENT}|${CONFIG})|('[^']*'|"[^"]*"|\x60[^\x60]*\x60)|[\p{L}\p{N}_$]+|\S`,
  "gsu",
);

export function isTemplate(text: string): boolean {
  return /\{[{%#]/.test(text);
}

/** Whether the incremental filter is a bound on dates. Otherwise it reads the table itself, or there is none. */
export function filtersByDate(template: string): boolean {
  const block = /is_incremental\s*\(\s*\)[^%]*%\}(.*?)\{%/s.exec(template)?.[1];
  return block === undefined ? /microbatch/.test(template) : !/\bthis\b/.test(block);
}

/** A template as a full refresh runs it, if all that it uses is references. Macros and variables are left in place. */
export function withReferences(template: string): string {
  return template.replace(SILENT, "").replace(INCREMENTAL, "").replace(REFERENCE, "$1");
}

/** The statements in a template's settings that change rows. They are hooks, which its compiled SQL leaves out. */
export function writingHooksIn(template: string): string[] {
  const settings = template.replace(new RegExp(COMMENT, "gs"), "").match(new RegExp(CONFIG, "g")) ?? [];
  const strings = settings
    .flatMap((call) => call.match(new RegExp(QUOTED, "g")) ?? [])
    .map((text) => text.slice(1, -1));
  return strings.filter((text) => CHANGES_OWN_ROWS.test(text)).map(withoutLayout);
}

/** Whether templates differ in nothing but their incremental blocks and their layout. */
export function differOnlyInIncrement(templates: string[]): boolean {
  return new Set(templates.map((template) => withoutLayout(withReferences(template)))).size <= 1;
}

/** For SQL that cannot be parsed: its text without comments, dbt settings, layout, or letter case outside quotes. */
export function withoutLayout(text: string): string {
  // Warehouses disagree on where a string with an escaped quote ends, so nothing in such a text is surely a comment.
  if (/\\['"]|\$\$/.test(text)) return text.trim();
  const pieces: string[] = [];
  for (const [piece, ignored, quoted] of text.matchAll(PIECE)) if (!ignored) pieces.push(quoted ?? piece.toLowerCase());
  return pieces.join(" ").replace(/^create .*? as (?=select |with |\( )|(?: ;)+$/gs, "");
}
