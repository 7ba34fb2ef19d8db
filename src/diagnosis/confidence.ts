import { round } from "es-toolkit";
import type { Finding } from "./diagnosis.ts";

/** 0.75 at the bar, nearer 0.99 the further past it, and less for each reason to doubt. See docs/diagnosis.md. */
export function confidenceInFault({ strength }: Finding, unverifiedInputs: number): number {
  return round((0.99 - 0.24 / strength ** 2) * (unverifiedInputs > 0 ? 0.7 : 1), 2);
}

/** An all-clear is surer when a change at a root is there to account for the model's trouble. */
export function confidenceInAllClear(hasCurrentChange: boolean, boundaries: number): number {
  return round((hasCurrentChange ? 0.9 : 0.7) * (boundaries > 0 ? 0.9 : 1), 2);
}
