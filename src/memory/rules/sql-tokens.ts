// Catalog SQL comes in every dialect, and dbt's is a template that no SQL parser accepts, so it is compared as tokens.

const IGNORED = String.raw`--[^\n]*|/\*.*?(?:\*/|$)|\{#.*?(?:#\}|$)|\{\{-?\s*config\s*\(.*?(?:\}\}|$)`;
const TOKEN = new RegExp(String.raw`(${IGNORED})|('[^']*'|"[^"]*"|\x60[^\x60]*\x60)|[\p{L}\p{N}_$]+|\S`, "gsu");

/** A query's tokens, without comments, dbt settings, letter case, or the `CREATE VIEW … AS` that some sources keep. */
export function sqlTokens(sql: string): string[] {
  const tokens = [...sql.matchAll(TOKEN)].flatMap(([token, ignored, quoted]) =>
    ignored ? [] : (quoted ?? token.toLowerCase()),
  );
  while (tokens.at(-1) === ";") tokens.pop();
  const body = tokens.findIndex(
    (token, at) => token === "as" && ["select", "with", "("].includes(tokens[at + 1] ?? ""),
  );
  return tokens[0] === "create" && body > 0 ? tokens.slice(body + 1) : tokens;
}

/** Tokens as readable text that yields the same tokens again. */
export function sqlText(tokens: string[]): string {
  const tight = (at: number): boolean =>
    [".", ",", ")"].includes(tokens[at] ?? "") || [".", "("].includes(tokens[at - 1] ?? ".");
  return tokens.map((token, at) => (tight(at) ? token : ` ${token}`)).join("");
}
