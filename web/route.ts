import { signal } from "@preact/signals";
import { addressOf, hashOf, type Params } from "./address.ts";

export const route = signal(addressOf(location.hash));

const scrolls = new Map<string, number>();
const lists = new Map<string, Params>();

history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  const left = route.value;
  scrolls.set(hashOf(left), scrollY);
  if (!left.id) lists.set(left.section, left.params);
  route.value = addressOf(location.hash);
});

/** Goes back to how far down the reader was when they last left this place. */
export function restoreScroll(): void {
  const top = scrolls.get(hashOf(route.value));
  if (top) scrollTo(0, top);
}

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
  history.replaceState(null, "", hashWith(changes));
  route.value = addressOf(location.hash);
}

/** A parameter, if it is one of the values that make sense. */
export function choiceOf<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
  return choices.find((choice) => choice === route.value.params[name]);
}
