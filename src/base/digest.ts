import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

/** 128 bits that name a JSON value, whatever the order of its keys. Entity ids are made of it, so it must not change. */
export function digest(value: unknown): string {
  return hash("sha256", stringify(value) ?? "", "hex").slice(0, 32);
}
