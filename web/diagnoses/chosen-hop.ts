import { useEffect, useRef, useState } from "preact/hooks";
import { foldTwins } from "../../src/diagnosis/twins.ts";
import { hashWith, replaceParams, route } from "../route.ts";
import { anchorOf } from "./hops.tsx";
import type { Diagnosis } from "./layout.ts";
import { nodeIdOf } from "./lineage.tsx";

function goTo(id: string, block: ScrollLogicalPosition): void {
  const element = document.getElementById(id);
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block });
}

/**
 * Goes to the evidence of the hop that the address names, and returns a function that chooses one. Only the first
 * choice adds to the browser's history, so Back returns to the graph however many hops have been read.
 */
export function useChosenHop(diagnosis: Diagnosis): (urn: string) => void {
  const { hop } = route.value.params;
  // The hop at which the reader left the graph.
  const first = useRef<string | undefined>(undefined);
  // Choosing the same hop again goes to it again.
  const [choices, setChoices] = useState(0);
  useEffect(() => {
    // A link may name a table's twin, which has no evidence of its own.
    const drawn = hop && foldTwins(diagnosis).drawnAs(hop);
    if (drawn) goTo(anchorOf(drawn), "start");
    else if (first.current) goTo(nodeIdOf(first.current), "nearest");
    first.current = drawn ? (first.current ?? drawn) : undefined;
  }, [hop, choices]);
  return (urn) => {
    if (!hop) return location.assign(hashWith({ hop: urn }));
    replaceParams({ hop: urn });
    setChoices(choices + 1);
  };
}
