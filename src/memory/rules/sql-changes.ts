import { isEqual } from "es-toolkit";
import { sqlTokens } from "./sql-tokens.ts";

interface Projection {
  name: string;
  expression: string[];
  position: number;
}

/** A query as its SELECT lists, and everything else: the part that decides which rows there are. */
interface Outline {
  lists: Projection[][];
  frame: string[];
}

const SET_OPERATORS = ["union", "intersect", "except"];
const AFTER_JOIN = new Set([
  "join",
  "left",
  "right",
  "inner",
  "full",
  "cross",
  "where",
  "group",
  "having",
  "qualify",
  "order",
  "limit",
  ...SET_OPERATORS,
]);

const unquoted = (token: string): string => token.replace(/^["`]|["`]$/g, "").toLowerCase();
const isName = (token = ""): boolean => /^["`\p{L}_]/u.test(token);

/** The index at which a clause ends: at a token that `ends` it outside any brackets, or at its enclosing bracket. */
function endOf(tokens: string[], start: number, ends: (token: string, at: number) => boolean): number {
  let depth = 0;
  for (let at = start; at < tokens.length; at++) {
    const token = tokens[at] as string;
    if ("([{".includes(token)) depth++;
    else if (")]}".includes(token) ? --depth < 0 : depth === 0 && ends(token, at)) return at;
  }
  return tokens.length;
}

function projection(tokens: string[], position: number): Projection {
  const [before = ".", last = ""] = [tokens.at(-2), tokens.at(-1)];
  const named = isName(last) && last !== "end" && (/^[.)\d']/.test(before) || isName(before));
  const expression = !named || before === "." ? tokens : tokens.slice(0, before === "as" ? -2 : -1);
  return { name: named ? unquoted(last) : ` ${tokens.join(" ")}`, expression, position };
}

function outline(tokens: string[]): Outline {
  const found: Outline = { lists: [], frame: [] };
  for (let at = 0; at < tokens.length; ) {
    found.frame.push(tokens[at] as string);
    if (tokens[at++] !== "select") continue;
    if (tokens[at] === "distinct") found.frame.push(tokens[at++] as string);
    const list: Projection[] = [];
    do {
      const end = endOf(
        tokens,
        at,
        (token, index) => token === "," || token === "union" || (token === "from" && tokens[index - 1] !== "distinct"),
      );
      if (end > at) list.push(projection(tokens.slice(at, end), list.length + 1));
      at = end;
    } while (tokens[at] === "," && at++);
    found.lists.push(list);
  }
  return found;
}

/** The later query without the left joins that it has gained, and the table aliases and prefixes that came with them. */
function withoutNewLookups(before: string[], after: string[]): string[] {
  const [old, oldTokens] = [before.join(" "), new Set(before)];
  const kept: string[] = [];
  for (let at = 0; at < after.length; at++) {
    const join = after[at] === "left" ? after.slice(at + 1, at + 3).indexOf("join") : -1;
    const end = join < 0 ? at : endOf(after, at + join + 2, (token) => AFTER_JOIN.has(token));
    if (end > at && !old.includes(after.slice(at, end).join(" "))) at = end - 1;
    else kept.push(after[at] as string);
  }
  // A prefix that names one of the new joins stays: the column now comes from somewhere else.
  const declared = new Set(kept.filter((_, at) => kept[at + 1] !== "."));
  const prefix = (at: number): boolean => kept[at + 1] === "." && declared.has(kept[at] as string);
  const newPrefix = (at: number): boolean => prefix(at) && !old.includes(`${kept[at]} .`);
  const aliases = new Set(kept.filter((token, at) => prefix(at) && !oldTokens.has(token)));
  const isAlias = (at: number): boolean => aliases.has(kept[at] as string);
  return kept.filter(
    (token, at) => !(newPrefix(at) || newPrefix(at - 1) || isAlias(at) || (token === "as" && isAlias(at + 1))),
  );
}

function compare(before: Outline, after: Outline): string[] | "all" {
  if (!isEqual(before.frame, after.frame)) return "all";
  const { frame } = after;
  const distinct =
    frame.includes("distinct") || frame.some((token, at) => SET_OPERATORS.includes(token) && frame[at + 1] !== "all");
  const groupsAll = frame.join(" ").includes("group by all");
  const numbered = frame
    .filter((token, at) => /^\d+$/.test(token) && ["by", ","].includes(frame[at - 1] ?? ""))
    .map(Number);
  const changed = new Set<string>();
  const shifts: number[] = [];
  for (const [index, list] of before.lists.entries()) {
    const later = after.lists[index] ?? [];
    const byName = new Map(later.map((item) => [item.name, item]));
    const gained = later.filter(({ name }) => !list.some((item) => item.name === name));
    if (gained.some(({ expression }) => distinct || (groupsAll && !expression.includes("(")))) return "all";
    for (const { name, expression, position } of list) {
      // The branches of a union meet by position, whatever they call their columns.
      const moved = (byName.get(name)?.position ?? position) - position;
      if (
        frame.includes("union") &&
        (moved !== (shifts[position] ?? moved) || (index > 0 && !isEqual(expression, byName.get(name)?.expression)))
      )
        return "all";
      shifts[position] = moved;
      const grouped = numbered.includes(position);
      if (grouped && !numbered.includes(byName.get(name)?.position ?? 0)) return "all";
      if (isEqual(expression, byName.get(name)?.expression)) continue;
      // An unnamed expression, a star, or a column that rows are grouped on, may affect any column.
      if (name.startsWith(" ") || distinct || groupsAll || grouped) return "all";
      changed.add(name);
    }
  }
  const mentions = (tokens: string[]): boolean => tokens.some((token) => changed.has(unquoted(token)));
  for (let size = 0; size < changed.size; ) {
    size = changed.size;
    for (const { name, expression } of after.lists.flat()) if (mentions(expression)) changed.add(name);
  }
  // In a single SELECT, a name in WHERE or ON is the input's column, whatever the list now makes of it.
  const downstream =
    after.lists.length > 1 ? 0 : frame.findIndex((token) => ["group", "having", "qualify", "order"].includes(token));
  return downstream >= 0 && mentions(frame.slice(downstream)) ? "all" : [...changed].sort();
}

/** The output columns, in lower case, that an edit to a query may have changed. Columns that it only adds are not. */
export function columnsChangedBy(beforeSql: string, afterSql: string): string[] | "all" {
  const [beforeTokens, afterTokens] = [sqlTokens(beforeSql), sqlTokens(afterSql)];
  const [before, after] = [outline(beforeTokens), outline(afterTokens)];
  const changed = compare(before, after);
  const gainsColumns = after.lists.flat().length > before.lists.flat().length;
  return changed === "all" && gainsColumns
    ? compare(before, outline(withoutNewLookups(beforeTokens, afterTokens)))
    : changed;
}
