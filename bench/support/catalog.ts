import { range } from "es-toolkit";
import { column, derivations, entry, owners, schema, table, upstreams, user } from "../../test/support/catalog.ts";

export const COLUMNS = Object.fromEntries(range(12).map((n) => [`col_${n}`, n % 2 ? "VARCHAR(200)" : "BIGINT"]));

/** Tables come in chains of this many, each derived from the one before, column by column. */
export const CHAIN = 4;

export const tableUrn = (index: number): string => table(`analytics.marts.table_${index}`);

export function tableEntries(index: number): object[] {
  const [urn, parent] = [tableUrn(index), tableUrn(index - 1)];
  const copied = Object.keys(COLUMNS).map((name) => [column(parent, name), column(urn, name)]);
  return [
    entry(urn, "schemaMetadata", schema(COLUMNS)),
    entry(urn, "ownership", owners(user(`owner_${index % 200}`))),
    ...(index % CHAIN > 0 ? [entry(urn, "upstreamLineage", { ...upstreams(parent), ...derivations(...copied) })] : []),
  ];
}

/** A seeded generator of numbers in [0, 1). */
export function randoms(seed: number): () => number {
  let state = seed * 7919 + 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

const COMMON = "table column order revenue customer date value count total status join filter daily amount user".split(
  " ",
);

/** Words with the skew of real prose: the commonest is in most texts, and the rarest of 30,000 in a few. */
export function prose(random: () => number, words: number): string {
  const word = (rank: number): string =>
    COMMON[rank] ?? `z${rank.toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[Number(digit)] as string)}k`;
  return range(words)
    .map(() => word(Math.floor(30_000 ** random()) - 1))
    .join(" ");
}
