/**
 * A browser drops focus when its element is moved or removed, as a live update or an action may do. This gives it back to
 * the element, or else to the nearest heading, so that someone at the keyboard does not start again from the top.
 */
export function keepFocus(root: HTMLElement): void {
  let fallbacks: (HTMLElement | null | undefined)[] = [];
  root.addEventListener("focusin", ({ target }) => {
    const element = target as HTMLElement;
    fallbacks = [element, element.closest("section")?.querySelector<HTMLElement>("h2")];
  });
  document.addEventListener("pointerdown", () => {
    fallbacks = [];
  });
  new MutationObserver(() => {
    if (fallbacks.length === 0 || document.activeElement !== document.body) return;
    const survivor = fallbacks.find((element) => element?.isConnected);
    (survivor ?? root.querySelector("h1"))?.focus({ preventScroll: true });
  }).observe(root, { childList: true, subtree: true });
}
