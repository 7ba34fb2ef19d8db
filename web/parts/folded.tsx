import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { clip } from "../../src/base/text.ts";
import { counted } from "../format.ts";

const SHOWN = { characters: 700, lines: 8 };

function startOf(text: string, times = 1): string {
  const lines = text.split("\n", times * SHOWN.lines);
  return clip(lines.join("\n"), times * SHOWN.characters, "");
}

/** Someone's text, each paragraph in its own direction. A long one shows only its start until the rest is asked for. */
export function Folded({ text, code }: { text: string; code?: boolean }): VNode {
  const [open, setOpen] = useState(false);
  // A text that is only a little too long is not worth a click.
  const isLong = startOf(text, 2) !== text;
  const shown = isLong && !open ? `${startOf(text).trimEnd()}…` : text;
  const toggle = ({ currentTarget: button }: { currentTarget: HTMLElement }): void => {
    setOpen(!open);
    if (open) requestAnimationFrame(() => button.scrollIntoView({ block: "nearest" }));
  };
  return (
    <div class="folded">
      <p class="claim" dir={code ? "ltr" : "auto"}>
        {code ? <code>{shown}</code> : shown}
      </p>
      {isLong && (
        <button type="button" aria-expanded={open} onClick={toggle}>
          {open ? "Show less" : `Show all ${counted([...text].length, "character")}`}
        </button>
      )}
    </div>
  );
}
