import { Graph, layout, type Point } from "@dagrejs/dagre";
import { sortBy } from "es-toolkit";
import type { Answer } from "../../endpoints.ts";

export type Diagnosis = Answer<"explainDiagnosis">;
export type Hop = Diagnosis["evidence"][number];

/** Beyond this a drawing tells nobody anything, and takes seconds to lay out. */
export const MOST_DRAWN = 60;

const GRAVEST_FIRST: Hop["state"][] = ["culprit", "symptom", "unprobed", "sound", "boundary", "pass-through"];

export function gravestFirst(hops: Hop[]): Hop[] {
  return sortBy(hops, [({ state }) => GRAVEST_FIRST.indexOf(state)]);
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
  return { width: Math.min(230, Math.max(slight ? 90 : 150, 26 + name.length * 7.2)), height: slight ? 46 : 58 };
}

/** A smooth line through points, level at each of them. */
function curve(points: Point[]): string {
  const steps = points.map(({ x, y }, at) => {
    const from = points[at - 1];
    return from ? `C${(from.x + x) / 2},${from.y} ${(from.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
  });
  return steps.join("");
}

/** Places the hops from left to right, as data flows. Of too many, the ways to the culprits and the nearest are kept. */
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
  const hops = sortBy(evidence, [rank]).slice(0, MOST_DRAWN);
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 34, edgesep: 8, marginx: 6, marginy: 6 });
  for (const hop of hops) graph.setNode(hop.urn, sizeOf(hop));
  const drawn = edges.filter(
    (edge) => edge.upstream !== edge.downstream && Object.values(edge).every((urn) => graph.hasNode(urn)),
  );
  for (const { upstream, downstream } of drawn) graph.setEdge(upstream, downstream, {});
  layout(graph);

  const nodes = hops.map((hop) => {
    const { x, y, width, height } = graph.node(hop.urn);
    return { hop, x: x - width / 2, y: y - height / 2, width, height };
  });
  const lines = drawn.map(({ upstream, downstream }) => {
    const [from, to] = [graph.node(upstream), graph.node(downstream)];
    const way = Math.sign(to.x - from.x);
    // The first and last two points only bend towards the boxes' corners. Any others steer round boxes in between.
    const between: Point[] = graph.edge(upstream, downstream).points.slice(2, -2);
    const ends = [
      { x: from.x + (way * from.width) / 2, y: from.y },
      ...between,
      { x: to.x - (way * to.width) / 2 - way * 7, y: to.y },
    ];
    const blamed = blamedChains.some((urns) => urns.some((urn, at) => urn === downstream && urns[at + 1] === upstream));
    return { path: `${curve(ends)}h${way * 6}`, blamed };
  });
  const { width, height } = graph.graph();
  return { width, height, nodes: sortBy(nodes, ["x", "y"]), edges: sortBy(lines, [({ blamed }) => Number(blamed)]) };
}
