/** Oldest first. "1.5" patches like DataHub's tag v1.5.0.6. "1.5.0" is the same but for the older patch templates of v1.5.0. */
export const MODES = ["1.5.0", "1.5", "1.6", "1.7", "1.8"] as const;
export type Mode = (typeof MODES)[number];

export function atLeast(mode: Mode, release: Mode): boolean {
  return MODES.indexOf(mode) >= MODES.indexOf(release);
}
