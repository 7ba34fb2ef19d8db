import { round } from "es-toolkit";
import type { Finding } from "./diagnosis.ts";

/** Confidence is 0.75 at the threshold and approaches 0.99 beyond it. An input that was not probed lowers it. */
export function confidenceInFault({ strength }: Finding, unverifiedInputs: number): number {
  return round((0.99 - 0.24 / strength ** 2) * (unverifiedInputs > 0 ? 0.7 : 1), 2);
}

/** Confidence is higher if a change at a root can explain the regression, and lower if a source was not verified. */
export function confidenceInAllClear(hasCurrentChange: boolean, boundaries: number): number {
  return round((hasCurrentChange ? 0.9 : 0.7) * (boundaries > 0 ? 0.9 : 1), 2);
}
