import { digest } from "../base/digest.ts";
import type { Entity } from "./aspects.ts";

/**
 * A short text that changes whenever one of the aspects that were read is stored or deleted. Sending an aspect again
 * unchanged moves neither its version nor its time. The time tells apart aspects that were deleted and created again.
 */
export function stampOf(stamps: Entity["stamps"] = {}): string {
  const stored = Object.keys(stamps).sort();
  if (stored.length === 0) return "";
  return digest(stored.map((name) => `${name} ${stamps[name]?.version} ${stamps[name]?.time}`).join()).slice(0, 16);
}
