import { Graph, layout, type Point } from "@dagrejs/dagre";
import { sortBy } from "es-toolkit";
import type { Answer } from "../../src/api/endpoints.ts";
import { type Box, type Route, wrapped } from "./wrap.ts";

export type Diagnosis = Answer<"explainDiagnosis">;
export type Hop = Diagnosis["evidence"][number];
export type Fault = Diagnosis["otherFaults"][number];

/** A larger graph is unreadable, and takes seconds to lay out. */
export const MAX_DRAWN = 60;

const SEVERITY_ORDER: Hop["state"][] = ["culprit", "symptom", "unprobed", "sound", "boundary", "pass-through"];

export function faultsOf({ culprit, otherFaults }: Pick<Diagnosis, "culprit" | "otherFaults">): Fault[] {
  return culprit ? [culprit, ...otherFaults] : [];
}

/** Among sound tables, those where a change entered come first. */
export function bySeverity({ evidence, changes }: Diagnosis): Hop[] {
  const changed = new Set(changes.map(({ urn }) => urn));
  return sortBy(evidence, [({ state }) => SEVERITY_ORDER.indexOf(state), ({ urn }) => (changed.has(urn) ? 0 : 1)]);
}

export interface LineageGraph extends Pick<Diagnosis, "evidence" | "edges"> {
  /** The hops from the subject to where the diagnosis leads. */
  chain: string[];
  /** The hops from the subject to each culprit. */
  blamedChains: string[][];
}

/** The hops in columns from left to right, upstream first, however wide that is. */
export interface Placement {
  boxes: (Box & { hop: Hop })[];
  /** `blamed` if it is on the way from a culprit to the subject. */
  routes: (Route & { blamed: boolean })[];
}

/** Places the hops as data flows. If there are too many, it keeps the paths to the culprits and then the nearest hops. */
export function placementOf(
  { evidence, edges, chain, blamedChains }: LineageGraph,
  sizeOf: (hop: Hop) => { width: number; height: number },
): Placement {
  const leading = new Set([...chain, ...blamedChains.flat()]);
  const rank = ({ urn, state, depth }: Hop): number =>
    state === "culprit" || depth === 0 ? 0 : leading.has(urn) ? 1 : 2;
  const hops = sortBy(evidence, [rank]).slice(0, MAX_DRAWN);
  const graph = new Graph().setGraph({ rankdir: "LR", acyclicer: "greedy", nodesep: 12, edgesep: 8 });
  for (const hop of hops) graph.setNode(hop.urn, { ...sizeOf(hop) });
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

  const boxOf = (urn: string): Box => {
    const { x, y, width, height } = graph.node(urn);
    return { x, y, width, height };
  };
  const routes = drawn.map(({ upstream, downstream, blamed }) => {
    const points: Point[] = graph.edge(upstream, downstream).points;
    // Between its ends, dagre gives a point in each gap and then one in each column.
    const via = points.slice(1, -1).filter((_, at) => at % 2 === 1);
    return { from: boxOf(upstream), via, to: boxOf(downstream), blamed };
  });
  const boxes = hops.map((hop) => ({ ...boxOf(hop.urn), hop }));
  return { boxes: sortBy(boxes, ["x", "y"]), routes: sortBy(routes, [({ blamed }) => Number(blamed)]) };
}

export interface Drawing {
  width: number;
  height: number;
  rows: number;
  /** Upstream first, which is the order that they are read in. `x` and `y` are of the top left corner. */
  nodes: (Box & { hop: Hop })[];
  edges: { path: string; blamed: boolean }[];
}

/** Fits a placement into a width. */
export function drawingOf({ boxes, routes }: Placement, room: number): Drawing {
  const { place, pathOf, ...size } = wrapped(boxes, routes, room);
  const nodes = boxes.map((box) => {
    const { x, y } = place(box);
    return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
  });
  return { ...size, nodes, edges: routes.map((route) => ({ path: pathOf(route), blamed: route.blamed })) };
}
