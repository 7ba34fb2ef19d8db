import { round } from "es-toolkit";
import type { Finding } from "./diagnosis.ts";

/** 0.75 at the bar, nearer 0.99 the further past it, and less for each reason to doubt. See docs/diagnosis.md. */
export function confidenceInFault({ strength }: Finding, unverifiedInputs: number): number {
  return round((0.99 - 0.24 / strength ** 2) * (unverifiedInputs > 0 ? 0.7 : 1), 2);
}

/** A change that first shows below the roots was given the benefit of the doubt, and may be the pipeline's after all. */
const BY_ENTRY = { root: 0.9, nowhere: 0.7, below: 0.5 };

export function confidenceInAllClear(entered: keyof typeof BY_ENTRY, boundaries: number): number {
  return round(BY_ENTRY[entered] * (boundaries > 0 ? 0.9 : 1), 2);
}
