import { difference, differenceBy, uniq } from "es-toolkit";
import { lineageOf, type QueryLineage } from "../../sql/lineage.ts";
import { isRefusal } from "../../sql/parse.ts";
import type { SqlTools } from "./code.ts";
import type { Placed } from "./placement.ts";
import { nameAmong } from "./retarget.ts";

/** One column of a node, and a column of an input that it derives from. Names are in lower case. */
export interface Derivation {
  column: string;
  input: Placed;
  inputColumn: string;
}

export interface ColumnChanges {
  dropped: string[];
  added: string[];
  lost: Derivation[];
  gained: Derivation[];
  /** Why some columns may be dropped that are not listed. */
  why?: string;
}

export const NO_CHANGES: ColumnChanges = { dropped: [], added: [], lost: [], gained: [] };

const CTE_PREFIX = /^(?:tmp)?_*dbt_+cte__/i;
const CTE_DEFINITION = /\b_*dbt_+cte__(?=\w+\s+as\s*\()/gi;

type When = "columnsBefore" | "columns";

function analyse(sql: string, candidates: Placed[], when: When, tools: SqlTools): QueryLineage | undefined {
  const query = tools.parser.parse(sql, tools.dialect);
  if (isRefusal(query)) return undefined;
  return lineageOf(query, ({ parts }) => {
    const name = parts.join(".");
    const input = candidates.find((one) =>
      CTE_PREFIX.test(name)
        ? one.node.name.toLowerCase() === name.replace(CTE_PREFIX, "").toLowerCase()
        : !one.node.ephemeral && nameAmong([name], one),
    );
    return input && { id: input.node.id, columns: input[when] };
  });
}

/** The connector's column lineage stops at an ephemeral model, so its CTE is set aside and it is read as a table. */
function derivationsOf(sql: string, whole: QueryLineage, inputs: Placed[], when: When, tools: SqlTools): Derivation[] {
  const detached = sql.replace(CTE_DEFINITION, "vigil_unused_");
  const { columns = [] } = (detached === sql ? whole : analyse(detached, inputs, when, tools)) ?? {};
  return columns.flatMap(({ name, valueSources }) =>
    valueSources.flatMap(({ table, column }) => {
      const input = inputs.find(({ node }) => node.id === table);
      const isNamed = name !== "*" && column !== "*";
      return input && isNamed ? { column: name.toLowerCase(), input, inputColumn: column.toLowerCase() } : [];
    }),
  );
}

/**
 * What a node's SQL does to its columns. The old SQL is analysed too and only the difference counts, because the
 * warehouse has columns that no select list shows, and the connector's parser does not see lineage as this one does.
 */
export function columnChanges(
  placed: Placed,
  sql: { before: string | undefined; after: string },
  inputs: Placed[],
  tools: SqlTools,
): ColumnChanges {
  const after = analyse(sql.after, inputs, "columns", tools);
  if (!after) return { ...NO_CHANGES, why: "Its SQL could not be parsed, so its columns are not known" };
  const before = sql.before === undefined ? undefined : analyse(sql.before, inputs, "columnsBefore", tools);
  const namesOf = ({ columns }: QueryLineage): string[] => uniq(columns.map(({ name }) => name.toLowerCase()));
  const [has, selected] = [namesOf(after), before && namesOf(before)];
  const isOpen = has.includes("*");
  const had = selected && (isOpen || !selected.includes("*")) ? selected : placed.columnsBefore;
  // A snapshot adds columns to its table, and never drops one.
  const missing = placed.node.type === "snapshot" ? [] : difference(had, has);

  const keyOf = ({ column, input, inputColumn }: Derivation): string =>
    JSON.stringify([column, input.urn, inputColumn]);
  const derived = before && sql.before ? derivationsOf(sql.before, before, inputs, "columnsBefore", tools) : [];
  const derives = derivationsOf(sql.after, after, inputs, "columns", tools);
  return {
    dropped: isOpen ? [] : missing,
    added: difference(has, [...had, ...placed.columnsBefore, "*"]),
    lost: differenceBy(derived, derives, keyOf),
    gained: before || !placed.ingested ? differenceBy(derives, derived, keyOf) : [],
    why: isOpen && missing.length > 0 ? "It selects * from a table whose columns DataHub does not have" : undefined,
  };
}

/** Warehouses differ in what they make of the spaces and punctuation in a seed's header. */
export function seedChanges({ node, columnsBefore }: Placed): ColumnChanges {
  if (node.base === "same") return NO_CHANGES;
  if (!node.header) {
    const why =
      "Its columns are not known, because its file was not found beside the manifest, is too large or could not be read, or a hook may alter it";
    return { ...NO_CHANGES, why };
  }
  const header = node.header.map((name) => name.trim().toLowerCase());
  const letters = (name: string): string => name.replace(/[^\p{L}\p{N}]/gu, "");
  return {
    ...NO_CHANGES,
    dropped: differenceBy(columnsBefore, header, letters),
    added: differenceBy(header, columnsBefore, letters),
  };
}
