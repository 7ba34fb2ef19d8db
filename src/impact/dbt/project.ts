import { setImmediate as yieldToEvents } from "node:timers/promises";
import { difference } from "es-toolkit";
import type { DataHub } from "../../datahub/client.ts";
import { reach } from "../../diagnosis/lineage/reach.ts";
import { dialectOf } from "../../sql/dialects.ts";
import { loadParser } from "../../sql/parse.ts";
import { loadRespell } from "../../sql/respell/respell.ts";
import type { DbtProject } from "../api.ts";
import { Overlay } from "../overlay.ts";
import { addUniqueTests, create, editColumns, editDescriptions, editLineage, editSql } from "./aspects.ts";
import { compareCode, type SqlTools } from "./code.ts";
import { type ColumnChanges, columnChanges, NO_CHANGES, seedChanges } from "./columns.ts";
import { findDeployment } from "./deployment.ts";
import { type Matching, matchNodes } from "./matching.ts";
import { type Placed, placeNodes, tablesOf } from "./placement.ts";
import { nameAmong, namesIn } from "./retarget.ts";

const DISABLED_HERE = "It is disabled for the manifest's target, and production may still build it";

/** Inputs come before the nodes that read them. dbt allows no cycles. */
function inBuildOrder(nodes: Map<string, Placed>): Placed[] {
  const waiting = new Map<Placed, number>();
  const readers = new Map<string, Placed[]>();
  for (const placed of nodes.values()) {
    const inputs = new Set(placed.node.dependsOn.filter((id) => nodes.has(id)));
    waiting.set(placed, inputs.size);
    for (const id of inputs) if (!readers.get(id)?.push(placed)) readers.set(id, [placed]);
  }
  const ordered = [...nodes.values()].filter((placed) => waiting.get(placed) === 0);
  for (const { node } of ordered) {
    for (const reader of readers.get(node.id) ?? []) {
      waiting.set(reader, (waiting.get(reader) ?? 0) - 1);
      if (waiting.get(reader) === 0) ordered.push(reader);
    }
  }
  return ordered;
}

/** dbt leaves the table of a deleted model behind, but nothing builds it any more, so it counts as deleted too. */
async function removeGone(
  overlay: Overlay,
  { gone, disabledHere }: Matching,
  nodes: Map<string, Placed>,
  datahub: DataHub,
): Promise<Set<string>> {
  const read = await datahub.read(
    [...gone, ...disabledHere].map(({ urn }) => urn),
    ["siblings"],
  );
  const twinsOf = (urn: string): string[] => [urn, ...tablesOf(read.get(urn))];
  const stillUsed = new Set([...nodes.values()].flatMap(({ urn, tables }) => [urn, ...tables]));
  for (const { id, urn } of gone) {
    for (const twin of id.startsWith("source.") ? [urn] : twinsOf(urn))
      if (!stillUsed.has(twin)) overlay.softDelete(twin);
  }
  for (const { id, urn } of disabledHere) overlay.unchecked.push({ name: id, why: DISABLED_HERE, urns: twinsOf(urn) });
  return new Set(gone.flatMap(({ urn }) => twinsOf(urn)));
}

interface Project {
  overlay: Overlay;
  nodes: Map<string, Placed>;
  /** The nodes by the URNs of their dbt entities and of their tables. */
  byUrn: Map<string, Placed>;
  gone: Set<string>;
  tools: SqlTools;
}

/** Compares a model or snapshot whose inputs have been compared, and adds its SQL and lineage to the overlay. */
function laySql(placed: Placed, { overlay, nodes, byUrn, gone, tools }: Project): ColumnChanges {
  const inputsOf = (id: string): string[] => nodes.get(id)?.node.dependsOn.filter((one) => nodes.has(one)) ?? [];
  const direct = inputsOf(placed.node.id);
  const lookUp = (ids: Iterable<string>): Placed[] => [...ids].flatMap((id) => nodes.get(id) ?? []);
  const inputs = lookUp(reach(direct, (id) => (nodes.get(id)?.node.ephemeral ? inputsOf(id) : [])).keys());

  const code = compareCode(placed, inputs, tools);
  const before = placed.entity?.aspects.viewProperties?.formattedViewLogic;
  const after = code.sql ?? before;
  placed.edited = code.sql !== undefined || code.edited === true;
  const inputsChanged = inputs.some(({ columns, columnsBefore }) => columns !== columnsBefore);
  if (after === undefined || (code.sql === undefined && !inputsChanged)) return { ...NO_CHANGES, why: code.why };

  const changes = columnChanges(placed, { before, after }, inputs, tools);
  if (code.sql !== undefined) editSql(overlay, placed, code.sql);
  const [names, kept] = [namesIn(after), new Set([placed, ...inputs])];
  // An upstream that is no node of the project, or that the SQL names without `ref`, did not come from the manifest.
  const isLost = (upstream: string): boolean => {
    const owner = byUrn.get(upstream);
    if (code.sql === undefined) return false;
    if (!owner) return gone.has(upstream);
    return !kept.has(owner) && (owner.node.ephemeral || !nameAmong(names, owner));
  };
  editLineage(overlay, placed, lookUp(direct), changes, isLost);
  return { ...changes, why: code.why ?? changes.why };
}

/** What ingesting a branch of a dbt project would write, once production had built it. */
export async function overlayOfProject(project: DbtProject, datahub: DataHub): Promise<Overlay> {
  const overlay = new Overlay();
  const matching = matchNodes(project, await findDeployment(project, datahub));
  const enabled = project.nodes.filter(({ disabled }) => !disabled);
  const nodes = await placeNodes(enabled, matching.matches, datahub);
  const gone = await removeGone(overlay, matching, nodes, datahub);
  const [parser, respell] = await Promise.all([loadParser(), loadRespell()]);
  const dialect = dialectOf(project.adapter) ?? "postgres";
  const tools: SqlTools = { parser, dialect, respell: (versions) => respell(versions, dialect, project.adapter) };
  const byUrn = new Map(
    [...nodes.values()].flatMap((one) => [one.urn, ...one.tables].map((urn) => [urn, one] as const)),
  );

  const above = (ids: string[]): Set<string> => new Set(reach(ids, (id) => nodes.get(id)?.node.dependsOn ?? []).keys());
  // Nothing can rest on a new node yet, so it matters only as an input of one that DataHub has.
  const needed = above([...matching.matches.keys()]);
  for (const placed of inBuildOrder(nodes)) {
    const { node, ingested, isNew, urn, tables } = placed;
    if (!needed.has(node.id) || !(ingested || isNew)) continue;
    if (!ingested) create(overlay, placed);
    else if (node.ephemeral && !ingested.ephemeral && !node.configuredByTarget && node.base !== "same")
      for (const table of tables) overlay.softDelete(table);

    const changes =
      node.type === "source"
        ? NO_CHANGES
        : node.type === "seed"
          ? seedChanges(placed)
          : laySql(placed, { overlay, nodes, byUrn, gone, tools });
    const { dropped, added, why } = changes;
    if (dropped.length + added.length > 0) placed.columns = [...difference(placed.columnsBefore, dropped), ...added];
    editColumns(overlay, placed, changes);
    editDescriptions(overlay, placed);
    if (why && ingested) overlay.unchecked.push({ name: node.id, why, urns: [urn, ...tables] });
    // Parsing is synchronous, and the daemon has recall to serve meanwhile.
    await yieldToEvents();
  }
  const edited = [...nodes.values()].flatMap(({ node, edited }) => (edited ? node.dependsOn : []));
  for (const id of above(edited)) {
    const input = nodes.get(id);
    if (input) addUniqueTests(overlay, input);
  }
  return overlay;
}
