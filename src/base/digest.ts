import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

/** A 128-bit hash of a JSON value that ignores the order of its keys. Entity ids contain it, so it must never change. */
export function digest(value: unknown): string {
  return hash("sha256", stringify(value) ?? "", "hex").slice(0, 32);
}
