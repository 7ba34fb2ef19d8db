import type { UseQueryResult } from "@tanstack/preact-query";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { RefusedError, SignedOutError, UnreachableError } from "../api.ts";
import { labelOf, numeral, sentence } from "../format.ts";
import { backTo } from "../route.ts";
import type { Tone } from "./badge.tsx";
import { ambiguousFilter, Candidates } from "./candidates.tsx";

// The layout components that all views share.

/** The last answer stays this long after the question changes, so that a quick one replaces it without a flash. */
const OUTDATED_MS = 400;

interface WithChildren {
  children?: ComponentChildren;
}

export function Heading(props: WithChildren & { title: string; lead?: ComponentChildren; back?: string }): VNode {
  const { title, lead, back, children } = props;
  useEffect(() => {
    document.title = `${title} · Vigil`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        {back && (
          <a class="back" href={backTo(back)}>
            <span aria-hidden="true">← </span>
            {sentence(back)}
          </a>
        )}
        <h1 tabIndex={-1} dir="auto">
          {title}
        </h1>
        {lead && <p class="lead">{lead}</p>}
      </div>
      {children && <div class="actions">{children}</div>}
    </div>
  );
}

export function Card({ title, aside, children }: WithChildren & { title: string; aside?: ComponentChildren }): VNode {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <div class="card-head">
        <h2 id={id} tabIndex={-1}>
          {title}
        </h2>
        {aside && <div class="quiet">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

export function Notice({ tone, alert, children }: WithChildren & { tone: Tone; alert?: boolean }): VNode {
  return (
    <p class={`notice ${tone}`} role={alert ? "alert" : undefined}>
      {children}
    </p>
  );
}

export function Empty({ title, children }: WithChildren & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Labelled values. One with nothing to show is left out. */
export function Facts({ of, inline }: { of: Record<string, ComponentChildren>; inline?: boolean }): VNode | null {
  const shown = Object.entries(of).filter(([, value]) => value || value === 0);
  if (shown.length === 0) return null;
  return (
    <dl class={inline ? "facts inline" : "facts"}>
      {shown.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A probe's figures, as facts. */
export function factsOf(evidence: Record<string, number | string>): Record<string, string> {
  const shown = (value: number | string): string => (typeof value === "number" ? numeral(value) : value);
  return Object.fromEntries(Object.entries(evidence).map(([name, value]) => [labelOf(name), shown(value)]));
}

/** A region that the keyboard can scroll. */
export function Scroller({ label, children }: WithChildren & { label: string }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: without focus, the arrow keys cannot scroll it
    <section class="scroller" aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

/** Whether something has been true for a while without a break. */
function useLasting(isTrue: boolean, ms: number): boolean {
  const [lasted, setLasted] = useState(false);
  useEffect(() => {
    setLasted(false);
    const timer = isTrue ? setTimeout(() => setLasted(true), ms) : undefined;
    return () => clearTimeout(timer);
  }, [isTrue, ms]);
  return isTrue && lasted;
}

/** The shell has a banner for these, so a view only says that it is waiting. */
const isGeneral = (error: Error): boolean => error instanceof UnreachableError || error instanceof SignedOutError;

function Failure({ error }: { error: Error }): VNode {
  if (error instanceof RefusedError) {
    const parameter = ambiguousFilter(error);
    if (parameter) return <Candidates parameter={parameter} urns={error.candidates} />;
  }
  return (
    <Notice tone="bad" alert>
      {sentence(error.message)}
    </Notice>
  );
}

/** Draws an answer once there is one, and keeps it in view beside any later failure. */
export function Loaded<Data>(props: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  const { data, error, errorUpdateCount, isSuccess, isPlaceholderData } = props.query;
  // A query that has never had data forgets its error each time it tries again, which would make the message blink.
  const latest = useRef(error);
  if (error || errorUpdateCount === 0 || (isSuccess && !isPlaceholderData)) latest.current = error;
  const failure = latest.current;
  // An answer to an earlier question does not come back once a failure has taken its place.
  const isDrawn = useRef(false);
  isDrawn.current = data !== undefined && (isDrawn.current || !isPlaceholderData);
  const isOutdated = useLasting(isPlaceholderData, OUTDATED_MS) && isDrawn.current;
  const refusal = failure && !isGeneral(failure) ? failure : undefined;
  return (
    <>
      {refusal && <Failure error={refusal} />}
      {(isOutdated || (!isDrawn.current && !refusal)) && (
        <p class={isOutdated ? "loading replacing" : "loading"} role="status">
          {failure ? "Waiting for Vigil…" : "Loading…"}
        </p>
      )}
      {isDrawn.current && props.children(data as Data)}
    </>
  );
}
