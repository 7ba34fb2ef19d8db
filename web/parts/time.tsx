import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { dated } from "../../src/memory/rules/reasons.ts";
import { duration } from "../format.ts";

const tick = signal(0);
setInterval(() => tick.value++, 15_000);

function ago(time: number): string {
  void tick.value;
  const seconds = (Date.now() - time) / 1000;
  if (seconds < -60) return dated(time);
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** A sentence whose dates are not broken across lines. */
export function Prose({ text }: { text: string }): VNode {
  const pieces = text.split(/(\b\d{4}-\d\d-\d\d\b)/);
  return (
    <>
      {pieces.map((piece, at) =>
        at % 2 === 1 ? (
          <span key={at} class="nowrap">
            {piece}
          </span>
        ) : (
          piece
        ),
      )}
    </>
  );
}

/** How long ago, or with `exact` the time in UTC, as Vigil writes it everywhere else. */
export function Time({ at, exact }: { at: string | number; exact?: boolean }): VNode {
  const time = new Date(at);
  return (
    <time dateTime={time.toISOString()} title={exact ? undefined : dated(+time)}>
      {exact ? dated(+time) : ago(+time)}
    </time>
  );
}
