// Puts the reader back where they were. A view is short until its answers arrive, so the browser cannot do this itself.

/** Where to scroll to as the view grows, until the reader does something. */
let wanted: number | undefined;
/** How the last attempt left the page. */
let applied: { top: number; height: number } | undefined;

function apply(): void {
  if (wanted === undefined) return;
  scrollTo(0, wanted);
  applied = { top: scrollY, height: document.body.scrollHeight };
}

/** How far down the reader is, or is about to be. */
export function scrollPosition(): number {
  return wanted ?? scrollY;
}

export function returnTo(top: number | undefined): void {
  [wanted, applied] = [top, undefined];
  if (top !== undefined) requestAnimationFrame(apply);
}

history.scrollRestoration = "manual";
new ResizeObserver(apply).observe(document.body);
for (const input of ["wheel", "pointerdown", "keydown"])
  addEventListener(input, () => returnTo(undefined), { capture: true, passive: true });
// A scrollbar or a screen reader may move the page without any of those events.
addEventListener("scroll", () => {
  if (applied?.height === document.body.scrollHeight && applied.top !== scrollY) returnTo(undefined);
});
