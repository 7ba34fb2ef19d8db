import { groupBy } from "es-toolkit";
import type { DbtNode, DbtProject } from "../api.ts";
import { type Ingested, packageOf } from "./deployment.ts";

export interface Matching {
  /** By the unique id on the branch. A node that is not here is new to DataHub. */
  matches: Map<string, Ingested>;
  /** What DataHub has and the branch no longer builds. */
  gone: Ingested[];
  /** Disabled for the target that the manifest was made for, and perhaps not for production's. */
  disabledHere: Ingested[];
}

const isSource = (id: string): boolean => id.startsWith("source.");

/** A model's schema depends on the target, and a source's seldom does. */
const tableKey = (id: string, schema: string | undefined, name: string | undefined): string =>
  `${isSource(id) ? schema : ""}.${name}`.toLowerCase();

/** Whether the branch gives a node's table another name, so that the old one is no longer built. */
function isRenamed({ type, literal, name, base }: DbtNode, { address }: Ingested): boolean {
  return (
    type !== "source" &&
    base !== "same" &&
    literal.includes("identifier") &&
    name.toLowerCase() !== address.at(-1)?.toLowerCase()
  );
}

/** Pairs a branch's nodes with DataHub's: by unique id, and failing that by the table that they stand for. */
export function matchNodes({ name, nodes, baseOnly }: DbtProject, deployment: Map<string, Ingested>): Matching {
  const matches = new Map<string, Ingested>();
  const enabled = nodes.filter(({ disabled }) => !disabled);
  for (const node of enabled) {
    const ingested = deployment.get(node.id);
    if (ingested && !isRenamed(node, ingested)) matches.set(node.id, ingested);
  }

  const onBranch = new Map(nodes.map((node) => [node.id, node]));
  const removed = new Set(baseOnly);
  const runs = new Set([...matches.values()].map(({ run }) => run?.id));
  const missing = [...deployment.values()].filter(({ id, run }) => {
    if (matches.has(id)) return false;
    if (onBranch.get(id)?.disabled === false) return true;
    if (baseOnly) return removed.has(id);
    // Unless ingestion is stateful, DataHub keeps nodes that were deleted long ago. The last run did not write those.
    return (packageOf(id) === name || onBranch.has(id)) && (runs.size === 0 || runs.has(run?.id));
  });

  // A model that gets a version, or a new name and the old one as its alias, has another id and the same table.
  const byTable = groupBy(missing, ({ id, address }) => tableKey(id, address.at(-2), address.at(-1)));
  for (const node of enabled.filter(({ id }) => !matches.has(id))) {
    const heirless = byTable[tableKey(node.id, node.schema, node.name)] ?? [];
    if (heirless.length === 1) matches.set(node.id, heirless.pop() as Ingested);
  }
  const left = Object.values(byTable).flat();
  const isTargets = ({ id }: Ingested): boolean => onBranch.get(id)?.configuredByTarget === true;
  return { matches, gone: left.filter((one) => !isTargets(one)), disabledHere: left.filter(isTargets) };
}
