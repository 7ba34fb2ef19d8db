import { computed, effect, signal } from "@preact/signals";
import { remembered } from "./remembered.ts";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(system.matches);
system.addEventListener("change", () => {
  systemIsDark.value = system.matches;
});

/** `system`, `light` or `dark`. */
export const themeChoice = remembered("theme", "system");
effect(() => {
  document.documentElement.dataset.theme = themeChoice.value;
});

export const isDark = computed(() =>
  themeChoice.value === "system" ? systemIsDark.value : themeChoice.value === "dark",
);

/** One of the stylesheet's colours as it is now, for a canvas, which cannot read variables. */
export function colourOf(variable: string): string {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
