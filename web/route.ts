import { signal } from "@preact/signals";
import { debounce } from "es-toolkit";
import { addressOf, hashOf, type Params } from "./address.ts";
import { returnTo, scrollPosition } from "./scroll.ts";

export const route = signal(addressOf(location.hash));

const scrolls = new Map<string, number>();
const lists = new Map<string, Params>();

/** Browsers limit how often the history may be rewritten. */
const SCROLL_PAUSE_MS = 200;

/** Marks this entry of the browser's history, so that coming back to it can be told from following a link. */
function markVisited(url?: string, top?: number): void {
  history.replaceState({ top }, "", url);
}

// The position in the entry itself is for a reload, or a return from another site.
returnTo(history.state?.top);
markVisited(undefined, history.state?.top);
addEventListener(
  "scroll",
  debounce(() => markVisited(undefined, scrollPosition()), SCROLL_PAUSE_MS),
);

// Unlike hashchange, this fires before the next key press or timer, which must not act on the place that was left.
addEventListener("popstate", () => {
  const [left, reached] = [route.value, addressOf(location.hash)];
  scrolls.set(hashOf(left), scrollPosition());
  if (!left.id) lists.set(left.section, left.params);
  const isReturn = history.state !== null || (!!left.id && hashOf(reached) === backTo(left.section));
  markVisited();
  route.value = reached;
  returnTo(isReturn ? scrolls.get(hashOf(reached)) : undefined);
});

/** A section's list, with the filters that it was left with. */
export function backTo(section: string): string {
  return hashOf({ section, params: lists.get(section) });
}

/** This place with some parameters changed. Any change of filter goes back to the first page. */
export function hashWith(changes: Params): string {
  return hashOf({ ...route.value, params: { ...route.value.params, page: undefined, ...changes } });
}

/** Changes parameters without adding to the browser's history, as typing should. */
export function replaceParams(changes: Params): void {
  markVisited(hashWith(changes));
  route.value = addressOf(location.hash);
}

/** A parameter, if it is one of the values that make sense. */
export function choiceOf<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
  return choices.find((choice) => choice === route.value.params[name]);
}
