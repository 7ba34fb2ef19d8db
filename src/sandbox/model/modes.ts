/** "1.5" patches like DataHub's tag v1.5.0.6. "1.5.0" is the same but for the older patch templates of v1.5.0. */
export const MODES = ["1.5.0", "1.5", "1.6"] as const;
export type Mode = (typeof MODES)[number];
