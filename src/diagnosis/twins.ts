import { groupBy, maxBy, uniqBy } from "es-toolkit";
import { entityTypeOf } from "../datahub/urn.ts";
import type { Diagnosis, HopEvidence } from "./diagnosis.ts";

// DataHub has several entities for one table: the warehouse's, dbt's model or source, and MLflow's copy of a training
// set. People think of them as one, so the CLI and the web page draw one.

type Graph = Pick<Diagnosis, "evidence" | "edges" | "subjectUrn">;

/** How many of their last parts two names share, or 0 if they cannot be one table's. A platform instance may lead either. */
function likenessOf(one: HopEvidence, other: HopEvidence): number {
  const [parts = [], others = []] = [one, other].map(({ name }) => name.toLowerCase().split(".").reverse());
  const differing = parts.findIndex((part, n) => part !== others[n]);
  const shared = differing < 0 ? parts.length : differing;
  return shared >= Math.min(3, parts.length, others.length) ? shared : 0;
}

export interface FoldedGraph extends Pick<Diagnosis, "evidence" | "edges"> {
  /** The hop that is drawn for an entity. */
  drawnAs(urn: string): string;
}

/**
 * Merges each dataset that has no data of its own into the neighbouring table that it describes. A run, whose name is
 * only an id, is merged into what it made.
 */
export function foldTwins({ evidence, edges, subjectUrn }: Graph): FoldedGraph {
  const datasets = new Map(evidence.flatMap((hop) => (hop.type === "dataset" ? [[hop.urn, hop] as const] : [])));
  const links = edges.flatMap(({ upstream, downstream }) => [
    { from: upstream, to: downstream },
    { from: downstream, to: upstream },
  ]);
  const linksFrom = groupBy(links, ({ from }) => from);
  const tables = new Map<string, string>();
  for (const twin of datasets.values()) {
    if (twin.state !== "pass-through" || twin.urn === subjectUrn) continue;
    const neighbours = (linksFrom[twin.urn] ?? []).flatMap(({ to }) => datasets.get(to) ?? []);
    const alike = neighbours.filter((hop) => hop.state !== "pass-through" && likenessOf(twin, hop) > 0);
    // A twin lies between its table and that table's inputs, which may share its name on another platform.
    const table = maxBy(alike, (hop) => likenessOf(twin, hop) + Number(hop.depth < twin.depth) / 2);
    if (table) tables.set(twin.urn, table.urn);
  }
  const byUpstream = groupBy(edges, ({ upstream }) => upstream);
  for (const { urn, type, state } of evidence) {
    const [made, ...others] = type === "dataProcessInstance" && state === "pass-through" ? (byUpstream[urn] ?? []) : [];
    const isDrawn = made && entityTypeOf(made.downstream) !== "dataProcessInstance";
    if (isDrawn && others.length === 0) tables.set(urn, tables.get(made.downstream) ?? made.downstream);
  }
  const drawnAs = (urn: string): string => tables.get(urn) ?? urn;
  const merged = edges
    .map(({ upstream, downstream }) => ({ upstream: drawnAs(upstream), downstream: drawnAs(downstream) }))
    .filter(({ upstream, downstream }) => upstream !== downstream);
  return {
    evidence: evidence.filter(({ urn }) => !tables.has(urn)),
    edges: uniqBy(merged, ({ upstream, downstream }) => `${upstream} ${downstream}`),
    drawnAs,
  };
}
