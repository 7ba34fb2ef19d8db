import { Graph, layout, type Point } from "@dagrejs/dagre";
import { sortBy } from "es-toolkit";
import type { Answer } from "../../src/api/endpoints.ts";

export type Diagnosis = Answer<"explainDiagnosis">;
export type Hop = Diagnosis["evidence"][number];

/** A larger graph is unreadable, and takes seconds to lay out. */
export const MAX_DRAWN = 60;

const ARROW_LENGTH = 8;
const SEVERITY_ORDER: Hop["state"][] = ["culprit", "symptom", "unprobed", "sound", "boundary", "pass-through"];

/** Among sound tables, those where a change entered come first. */
export function bySeverity({ evidence, changes }: Diagnosis): Hop[] {
  const changed = new Set(changes.map(({ urn }) => urn));
  return sortBy(evidence, [({ state }) => SEVERITY_ORDER.indexOf(state), ({ urn }) => (changed.has(urn) ? 0 : 1)]);
}

export interface Drawing {
  width: number;
  height: number;
  /** Upstream first, which is the order that they are read in. `x` and `y` are of the top left corner. */
  nodes: { hop: Hop; x: number; y: number; width: number; height: number }[];
  /** `blamed` if it is on the way from a culprit to the subject. */
  edges: { path: string; blamed: boolean }[];
}

function sizeOf({ name, state }: Hop): { width: number; height: number } {
  const slight = state === "pass-through";
  return { width: Math.min(230, Math.max(slight ? 110 : 170, 26 + name.length * 7.2)), height: slight ? 46 : 58 };
}

/** A node as dagre places it: `x` and `y` are its centre. */
type Box = Point & { width: number };

/** An edge runs level through each column of boxes and bends only between them, so that it never passes behind one. */
function pathOf(from: Box, to: Box, points: Point[], boxes: Box[]): string {
  const way = Math.sign(to.x - from.x);
  const reach = (x: number): number => way * Math.max(0, ...boxes.map((box) => (box.x === x ? box.width / 2 : 0)));
  // Between its ends, dagre gives a point in each gap and then one in each column.
  const columns = [from, ...points.slice(1, -1).filter((_, at) => at % 2 === 1), to];
  const bends = columns.slice(1).map((next, at) => {
    const last = columns[at] as Point;
    const [start, end] = [last.x + reach(last.x), next.x - reach(next.x) - way * ARROW_LENGTH];
    return `H${start}C${(start + end) / 2},${last.y} ${(start + end) / 2},${next.y} ${end},${next.y}`;
  });
  return `M${from.x + (way * from.width) / 2},${from.y}${bends.join("")}H${to.x - way * (to.width / 2 + 1)}`;
}

/** Places the hops from left to right, as data flows. If there are too many, it keeps the paths to the culprits and then the nearest hops. */
export function drawingOf({
  evidence,
  edges,
  chain,
  culprit,
  otherFaults,
}: Pick<Diagnosis, "evidence" | "edges" | "chain" | "culprit" | "otherFaults">): Drawing {
  const blamedChains = [...(culprit ? [culprit] : []), ...otherFaults].map((fault) => fault.chain);
  const leading = [...new Set([...chain, ...blamedChains.flat()])];
  const rank = ({ urn, state }: Hop): number => (state === "culprit" ? 0 : leading.includes(urn) ? 1 : 2);
  const hops = sortBy(evidence, [rank]).slice(0, MAX_DRAWN);
  const spacing = { nodesep: 14, ranksep: 48, edgesep: 8, marginx: 6, marginy: 6 };
  const graph = new Graph().setGraph({ rankdir: "LR", acyclicer: "greedy", ...spacing });
  for (const hop of hops) graph.setNode(hop.urn, sizeOf(hop));
  const drawn = edges
    .filter(
      ({ upstream, downstream }) => upstream !== downstream && graph.hasNode(upstream) && graph.hasNode(downstream),
    )
    .map(({ upstream, downstream }) => {
      const isStep = (urn: string, at: number, urns: string[]): boolean =>
        urn === downstream && urns[at + 1] === upstream;
      return { upstream, downstream, blamed: blamedChains.some((urns) => urns.some(isStep)) };
    });
  // A heavy edge is kept straight, and is the last to be turned round to break a cycle.
  for (const { upstream, downstream, blamed } of drawn) graph.setEdge(upstream, downstream, { weight: blamed ? 8 : 1 });
  layout(graph);

  const boxes: Box[] = hops.map(({ urn }) => graph.node(urn));
  const nodes = hops.map((hop) => {
    const { x, y, width, height } = graph.node(hop.urn);
    return { hop, x: x - width / 2, y: y - height / 2, width, height };
  });
  const lines = drawn.map(({ upstream, downstream, blamed }) => ({
    path: pathOf(graph.node(upstream), graph.node(downstream), graph.edge(upstream, downstream).points, boxes),
    blamed,
  }));
  const { width, height } = graph.graph();
  return { width, height, nodes: sortBy(nodes, ["x", "y"]), edges: sortBy(lines, [({ blamed }) => Number(blamed)]) };
}
