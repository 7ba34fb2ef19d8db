import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { parseDatasetUrn } from "../../src/datahub/urn.ts";
import { labelOf, numeral } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Card, Notice, Scroller } from "../parts/frame.tsx";
import { type Diagnosis, type Drawing, drawingOf, type Hop } from "./layout.ts";
import { useWidth } from "./width.ts";

/** A wide graph shrinks to fit until its text would be too small to read, and scrolls after that. */
const SMALLEST_SCALE = 0.78;

export function kindOf({ urn, type }: Hop): string {
  return parseDatasetUrn(urn)?.platform ?? labelOf(type);
}

function Node({
  node,
  diagnosis,
  show,
}: {
  node: Drawing["nodes"][number];
  diagnosis: Diagnosis;
  show(): void;
}): VNode {
  const { hop, x, y, width, height } = node;
  const subject = hop.urn === diagnosis.subjectUrn;
  const changed = diagnosis.changes.some(({ urn }) => urn === hop.urn);
  const [finding] = hop.findings;
  return (
    <button
      type="button"
      class={`node ${hop.state}${subject ? " subject" : ""}`}
      style={{ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` }}
      title={`${hop.name}: ${hop.why}`}
      onClick={show}
    >
      <span class="name">
        <bdi>{hop.name}</bdi>
      </span>
      <span class="state">
        {hop.state !== "pass-through" && <Badge of={hop.state} />}
        <small>{finding ? labelOf(finding.failureClass) : changed ? "Changed" : kindOf(hop)}</small>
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
  const { evidence, edges, chain, culprit, otherFaults, truncated } = diagnosis;
  const drawing = useMemo(
    () => drawingOf({ evidence, edges, chain, culprit, otherFaults }),
    [evidence, edges, chain, culprit, otherFaults],
  );
  const { width, height, nodes } = drawing;
  const frame = useRef<HTMLDivElement>(null);
  const room = useWidth(frame);
  const zoom = Math.max(SMALLEST_SCALE, Math.min(1, (room - 2) / width));
  const measured = room > 0;
  useLayoutEffect(() => {
    const scroller = frame.current?.querySelector(".scroller");
    const node = scroller?.querySelector(".culprit") ?? scroller?.querySelector(".subject");
    if (!measured || !scroller || !node) return;
    const [outer, inner] = [scroller.getBoundingClientRect(), node.getBoundingClientRect()];
    scroller.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 2);
  }, [measured]);
  const part = nodes.length < evidence.length && `${nodes.length} of ${numeral(evidence.length)} hops are drawn. `;
  return (
    <Card title="Lineage" aside={`${part || ""}Data flows left to right. Choose a hop for its evidence.`}>
      {truncated && (
        <Notice tone="warn">
          The lineage goes on past <code>diagnosis.max_depth</code> or <code>diagnosis.max_entities</code>.
        </Notice>
      )}
      <div ref={frame}>
        <Scroller label="Lineage graph">
          <div class="graph" style={{ width: `${width}px`, height: `${height}px`, zoom: String(zoom) }}>
            <svg width={width} height={height} aria-hidden="true">
              <Arrow id="arrow" />
              <Arrow id="blamed-arrow" />
              {drawing.edges.map(({ path, blamed }) => (
                <path
                  key={path}
                  d={path}
                  class={blamed ? "edge blamed" : "edge"}
                  marker-end={`url(#${blamed ? "blamed-" : ""}arrow)`}
                />
              ))}
            </svg>
            {nodes.map((node) => (
              <Node key={node.hop.urn} node={node} diagnosis={diagnosis} show={() => show(node.hop.urn)} />
            ))}
          </div>
        </Scroller>
      </div>
    </Card>
  );
}
