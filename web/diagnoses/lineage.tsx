import { memoize } from "es-toolkit";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { parseDatasetUrn } from "../../src/datahub/urn.ts";
import { foldTwins } from "../../src/diagnosis/twins.ts";
import { labelOf, numeral } from "../format.ts";
import { Badge, wordFor } from "../parts/badge.tsx";
import { useLabels } from "../parts/entity.tsx";
import { Card, Notice, Scroller } from "../parts/frame.tsx";
import { type Diagnosis, type Drawing, drawingOf, faultsOf, type Hop, type Placement, placementOf } from "./layout.ts";
import { linesOf, sharedQualifier } from "./node-text.ts";
import { useWidth } from "./width.ts";

// These follow `.node` in the stylesheet.
const NODE_FONT = "500 13px system-ui, sans-serif";
const LINE_HEIGHT = 17;
const PADDING = 26;
const BADGE_PADDING = 40;
/** Names are broken at `wide` if the graph then fits on one row. A `narrow` box fits a phone, with the turns beside it. */
const LINE_WIDTHS = { wide: 480, narrow: 210 };
const SCROLLBAR = 16;

const ruler = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
ruler.font = NODE_FONT;
const widthOf = (text: string): number => Math.ceil(ruler.measureText(text).width);

export const nodeIdOf = (urn: string): string => `node-${encodeURIComponent(urn)}`;

export function kindOf({ urn, type }: Hop): string {
  return parseDatasetUrn(urn)?.platform ?? labelOf(type);
}

interface NodeText {
  lines: string[];
  caption: string;
}

function sizeOf({ state }: Hop, { lines, caption }: NodeText): { width: number; height: number } {
  const slight = state === "pass-through";
  const status = widthOf(caption) * (12 / 13) + (slight ? 0 : BADGE_PADDING + widthOf(wordFor(state)));
  const width = Math.ceil(PADDING + Math.max(Math.min(status, LINE_WIDTHS.narrow), ...lines.map(widthOf)));
  return { width, height: (slight ? 29 : 39) + LINE_HEIGHT * lines.length };
}

interface Plan {
  placement: Placement;
  textOf(hop: Hop): NodeText;
  /** What the tables' names start with, which the boxes leave out. */
  qualifier: string;
  /** How many hops there are to draw. */
  total: number;
}

function planOf(diagnosis: Diagnosis, nameOf: (urn: string) => string, lineWidth: number): Plan {
  const { drawnAs, ...graph } = foldTwins(diagnosis);
  const tables = graph.evidence.filter(({ type, state }) => type === "dataset" && state !== "boundary");
  const qualifier = sharedQualifier(tables.map(({ urn }) => nameOf(urn)));
  const textOf = (hop: Hop): NodeText => {
    const [finding] = hop.findings;
    const changed = diagnosis.changes.some(({ urn }) => urn === hop.urn);
    return {
      lines: linesOf(nameOf(hop.urn).slice(tables.includes(hop) ? qualifier.length : 0), lineWidth, widthOf),
      caption: finding ? labelOf(finding.failureClass) : changed ? "Changed" : kindOf(hop),
    };
  };
  const chains = {
    chain: diagnosis.chain.map(drawnAs),
    blamedChains: faultsOf(diagnosis).map(({ chain }) => chain.map(drawnAs)),
  };
  const placement = placementOf({ ...graph, ...chains }, (hop) => sizeOf(hop, textOf(hop)));
  return { placement, textOf, qualifier, total: graph.evidence.length };
}

function fitted(planAt: (lineWidth: number) => Plan, room: number): Plan & { drawing: Drawing } {
  const drawn = (plan: Plan): Plan & { drawing: Drawing } => ({ ...plan, drawing: drawingOf(plan.placement, room) });
  const wide = drawn(planAt(LINE_WIDTHS.wide));
  const hasWideBoxes = wide.placement.boxes.some(({ width }) => width > LINE_WIDTHS.narrow + PADDING);
  return hasWideBoxes && (wide.drawing.rows > 1 || wide.drawing.width > room)
    ? drawn(planAt(LINE_WIDTHS.narrow))
    : wide;
}

interface NodeProps {
  node: Drawing["nodes"][number];
  text: NodeText;
  subject: boolean;
  show(): void;
}

function Node({ node: { hop, x, y, width, height }, text, subject, show }: NodeProps): VNode {
  return (
    <button
      type="button"
      id={nodeIdOf(hop.urn)}
      class={`node ${hop.state}${subject ? " subject" : ""}`}
      style={{ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` }}
      title={`${hop.name}: ${hop.why}`}
      onClick={show}
    >
      <span class="name">
        {text.lines.map((line, at) => (
          <bdi key={at}>{line}</bdi>
        ))}
      </span>
      <span class="state">
        {hop.state !== "pass-through" && <Badge of={hop.state} />}
        <small>{text.caption}</small>
      </span>
    </button>
  );
}

function Arrow({ id }: { id: string }): VNode {
  return (
    <marker
      id={id}
      viewBox="0 0 8 8"
      refX="7"
      refY="4"
      markerWidth="8"
      markerHeight="8"
      markerUnits="userSpaceOnUse"
      orient="auto"
    >
      <path d="M0 0 8 4 0 8z" />
    </marker>
  );
}

export function Lineage({ diagnosis, show }: { diagnosis: Diagnosis; show(urn: string): void }): VNode {
  const { evidence, edges, chain, culprit, otherFaults, changes, truncated } = diagnosis;
  const nameOf = useLabels();
  // Placing the hops is the slow part, so it is not repeated on each poll or as the window is resized.
  const planAt = useMemo(
    () => memoize((lineWidth: number) => planOf(diagnosis, nameOf, lineWidth)),
    [evidence, edges, chain, culprit, otherFaults, changes, nameOf],
  );
  const frame = useRef<HTMLDivElement>(null);
  const room = useWidth(frame) - SCROLLBAR;
  const { drawing, textOf, qualifier, total } = useMemo(() => fitted(planAt, room), [planAt, room]);
  const { width, height, nodes, rows } = drawing;
  const measured = room > 0;
  useLayoutEffect(() => {
    const scroller = frame.current?.querySelector(".scroller");
    const node = scroller?.querySelector(".culprit") ?? scroller?.querySelector(".subject");
    if (!scroller || !node) return;
    const [outer, inner] = [scroller.getBoundingClientRect(), node.getBoundingClientRect()];
    scroller.scrollBy(0, inner.y - outer.y - outer.height / 2);
  }, [measured, height]);
  const aside = [
    nodes.length < total && `${nodes.length} of ${numeral(total)} hops are drawn.`,
    qualifier && `Tables are in ${qualifier}`,
    rows > 1 ? "Data flows along the arrows." : "Data flows left to right.",
    "Choose a hop for its evidence.",
  ];
  return (
    <Card title="Lineage" aside={aside.filter(Boolean).join(" ")}>
      {truncated && (
        <Notice tone="warn">
          The lineage goes on past <code>diagnosis.max_depth</code> or <code>diagnosis.max_entities</code>.
        </Notice>
      )}
      <div ref={frame}>
        {measured && (
          <Scroller label="Lineage graph">
            <div
              class="graph"
              style={{ width: `${width}px`, height: `${height}px`, zoom: String(Math.min(1, room / width)) }}
            >
              <svg width={width} height={height} aria-hidden="true">
                <Arrow id="arrow" />
                <Arrow id="blamed-arrow" />
                {drawing.edges.map(({ path, blamed }, at) => (
                  <path
                    key={at}
                    d={path}
                    class={blamed ? "edge blamed" : "edge"}
                    marker-end={`url(#${blamed ? "blamed-" : ""}arrow)`}
                  />
                ))}
              </svg>
              {nodes.map((node) => (
                <Node
                  key={node.hop.urn}
                  node={node}
                  text={textOf(node.hop)}
                  subject={node.hop.urn === diagnosis.subjectUrn}
                  show={() => show(node.hop.urn)}
                />
              ))}
            </div>
          </Scroller>
        )}
      </div>
    </Card>
  );
}
