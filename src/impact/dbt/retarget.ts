import { escapeRegExp } from "es-toolkit";
import type { Placed } from "./placement.ts";

const PART = String.raw`(?:"[^"\n]+"|\x60[^\x60\n]+\x60|\[[^\]\n]+\]|[\p{L}\p{N}_$]+)`;
const DOTTED_NAME = new RegExp(String.raw`(?<![\p{L}\p{N}_$])${PART}(?:\.${PART})+`, "gu");

const partsOf = (name: string): string[] => name.replace(/["`[\]]/g, "").split(".");
const same = (one = "", other = ""): boolean => one.toLowerCase() === other.toLowerCase();

/** The qualified names in some SQL, as they are spelled there. */
export function namesIn(sql: string): string[] {
  return [...new Set(sql.match(DOTTED_NAME))];
}

/** The database, schema and table that production has for a node. A part that no target changes is the branch's own. */
function addressOf({ node, ingested, namespace }: Placed): (string | undefined)[] {
  const isOwn = (part: "database" | "schema"): boolean => node.literal.includes(part);
  return [
    isOwn("database") ? (node.database ?? undefined) : namespace.at(-2),
    isOwn("schema") ? node.schema : namespace.at(-1),
    // DataHub names a source after its name in the project, which need not be its table's.
    node.type === "source" || !ingested ? node.identifier : ingested.address.at(-1),
  ];
}

/** Of some qualified names, the one that stands for a node's table in production. */
export function nameAmong(names: string[], placed: Placed): string | undefined {
  const address = addressOf(placed).toReversed();
  const agreeing = (length: number): string[] =>
    names.filter((name) =>
      partsOf(name)
        .toReversed()
        .slice(0, length)
        .every((part, at) => address[at] === undefined || same(part, address[at])),
    );
  // The connector's filters can leave a node out, and then its schema in production is a guess.
  const isGuess = !placed.ingested && !placed.node.literal.includes("schema");
  return agreeing(3)[0] ?? (isGuess && !placed.isNew ? agreeing(1)[0] : undefined);
}

/** A node's table in production, quoted as the branch quotes it. */
function productionName(placed: Placed, relation: string): string {
  const address = addressOf(placed).toReversed();
  const written = relation.match(new RegExp(PART, "gu")) ?? [];
  if (written.join(".") !== relation) return relation;
  return written
    .map((part, at) => {
      const [bare = "", wanted = bare] = [partsOf(part).join("."), address[written.length - 1 - at]];
      return same(bare, wanted) ? part : part.replace(bare, () => wanted);
    })
    .join(".");
}

/** Rewrites SQL that was compiled for another target to name production's tables, spelled as the stored SQL spells them. */
export function retarget(sql: string, referenced: Placed[], storedNames: string[]): string {
  const names = new Map<string, string>();
  for (const placed of referenced) {
    const { relation } = placed.node;
    if (relation) names.set(relation, nameAmong(storedNames, placed) ?? productionName(placed, relation));
  }
  if (names.size === 0) return sql;
  const relations = [...names.keys()].map(escapeRegExp).join("|");
  // `dbt build --empty` wraps each reference in a subquery.
  const emptied = String.raw`\(select \* from (${relations}) where false limit 0\)(?: _dbt_limit_subq_\w+)?`;
  return sql.replace(
    new RegExp(String.raw`${emptied}|(?<![\w$.])(?:${relations})(?![\w$])`, "g"),
    (whole, wrapped?: string) => names.get(wrapped ?? whole) ?? whole,
  );
}
