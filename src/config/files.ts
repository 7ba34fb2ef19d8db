import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { InputError, messageOf } from "../base/errors.ts";
import { megabytes, requireHeapFor } from "../base/heap.ts";

/** Makes a path from the settings absolute. `~/` is the home folder, and any other relative path starts at `baseDir`. */
export function resolvePath(file: string, baseDir: string): string {
  return file.startsWith("~/") ? resolve(homedir(), file.slice(2)) : resolve(baseDir, file);
}

/** Reads a file that a person saved, honouring its byte-order mark. One of more than `maxBytes` is refused unread. */
export function readText(file: string, maxBytes = Number.POSITIVE_INFINITY): string {
  try {
    const { size } = statSync(file);
    if (size > maxBytes) throw new Error(`it has ${megabytes(size)}, and the limit is ${megabytes(maxBytes)}`);
    // Its text is held beside what is parsed from it.
    requireHeapFor(2 * size, `for its ${megabytes(size)}, this process`);
    return legacyHookDecode(readFileSync(file));
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}`);
  }
}
