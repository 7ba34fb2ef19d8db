import { entityTypeOf, nameOf } from "../../datahub/urn.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { Finding } from "../diagnosis.ts";
import { reach } from "./reach.ts";
import type { Table } from "./tables.ts";
import type { Lineage } from "./upstream.ts";

/** Lower-cased names, or every column when lineage cannot narrow it down. */
type Tainted = Set<string> | "all";

function taintedIn(table: Table, tainted: Map<string, Tainted>): Tainted | undefined {
  const columns = new Set<string>();
  for (const input of table.inputs) {
    const bad = tainted.get(input);
    if (!bad) continue;
    const sources = table.sources.filter((source) => source.input === input);
    if (bad === "all" || sources.length === 0) return "all";
    for (const { column, inputColumn } of sources)
      if (bad.has(inputColumn.toLowerCase())) columns.add(column.toLowerCase());
  }
  return columns.size > 0 ? columns : undefined;
}

/** The features that a fault reaches. One is spared only if it is named after a column that lineage shows untouched. */
export function featuresReached({ hops, tables }: Lineage, culprit: string, findings: Finding[]): string[] {
  const columns = findings.flatMap(({ column }) => column?.toLowerCase() ?? []);
  const tainted = new Map<string, Tainted>([[culprit, columns.length < findings.length ? "all" : new Set(columns)]]);
  const sizeOf = (one: Tainted | undefined): number => (one === "all" ? Number.POSITIVE_INFINITY : (one?.size ?? 0));
  for (let grew = true; grew; ) {
    grew = false;
    for (const table of tables.toReversed()) {
      const now = table.urn === culprit ? undefined : taintedIn(table, tainted);
      if (!now || sizeOf(now) <= sizeOf(tainted.get(table.urn))) continue;
      tainted.set(table.urn, now);
      grew = true;
    }
  }

  const byUrn = new Map(tables.map((table) => [table.urn, table]));
  const upstreams = new Map(hops.map(({ urn, upstreams }) => [urn, upstreams]));
  const isReached = (feature: string): boolean =>
    [...reach([feature], (urn) => (byUrn.has(urn) ? [] : (upstreams.get(urn) ?? []))).keys()].some((urn) => {
      const bad = tainted.get(urn);
      if (!bad || bad === "all") return bad === "all";
      const name = nameOf(feature);
      return bad.has(name.toLowerCase()) || !columnNamed(byUrn.get(urn)?.columns ?? [], name);
    });
  return hops
    .map(({ urn }) => urn)
    .filter((urn) => entityTypeOf(urn) === "mlFeature" && isReached(urn))
    .sort();
}
